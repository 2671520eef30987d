"""Streams a language model's answer to a prompt. docs/pytorch.md says how to export the model.

Needs `pip install '.[chat]'`.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer

import armnnpy

TEMPLATE = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
HIDDEN = np.float32(-1e30)


def generate(model: armnnpy.Model, prompt: Sequence[int]) -> Iterator[int]:
    """Yields the likeliest next token, again and again, until the model's cache is full."""
    decode = model.signatures["decode"]
    prefill = next(runner for key, runner in model.signatures.items() if key.startswith("prefill"))
    *_, chunk, context = prefill.inputs["mask"].shape
    if not 0 < len(prompt) <= context:
        raise SystemExit(f"The prompt has {len(prompt)} tokens, and the model takes 1 to {context}.")

    def arguments(tokens: Sequence[int], first: int) -> dict[str, np.ndarray]:
        positions = np.arange(first, first + len(tokens), dtype="int32")
        mask = np.where(np.arange(context) <= positions[:, None], np.float32(0), HIDDEN)
        return {"tokens": np.array([tokens], "int32"), "input_pos": positions, "mask": mask[None, None]}

    # Padding fills slots of the cache that the mask hides until `decode` has written them again.
    padded = [*prompt, *[0] * chunk]
    for start in range(0, len(prompt) - 1, chunk):
        first = min(start, context - chunk)
        prefill(**arguments(padded[first : first + chunk], first))
    token = prompt[-1]
    for position in range(len(prompt) - 1, context):
        token = int(decode(**arguments([token], position))["logits"].argmax())
        yield token


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .tflite file with prefill and decode signatures")
    parser.add_argument("tokenizer", help="its tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--template", default=TEMPLATE, help="the model's chat format, with {} for the prompt")
    parser.add_argument("--stop", default="<|im_end|>", help="the token that ends an answer")
    parser.add_argument("--max-tokens", type=int, default=256)
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    text = tokenizer.decode_stream()
    prompt = tokenizer.encode(args.template.replace("{}", args.prompt)).ids
    with armnnpy.load(args.model, carry=True) as model:
        for _, token in zip(range(args.max_tokens), generate(model, prompt)):
            if token == tokenizer.token_to_id(args.stop):
                break
            print(text.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
