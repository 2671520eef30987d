"""Measures a language model with `prefill_N` and `decode` signatures on CpuAcc.

It prints the tokens read and written in a second, and the share of the memory's speed at which decoding reads the
weights. With a tokenizer and a text, it prints the perplexity instead, beside that of LiteRT's default kernels.
"""

import argparse
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import armnnpy

ROUNDS, ANSWER = 5, 32


def arguments(tokens, first, context):
    positions = np.arange(first, first + len(tokens), dtype="int32")
    mask = np.where(np.arange(context) <= positions[:, None], np.float32(0), np.float32(-1e30))
    return {"tokens": np.array([tokens], "int32"), "input_pos": positions, "mask": mask[None, None]}


def seconds(function, *values):
    start = time.perf_counter()
    function(*values)
    return time.perf_counter() - start


def speed(path, threads):
    """Reading plain memory of the weights' size alternates with the model, so both meet the same neighbours."""
    model = armnnpy.load(path, "CpuAcc", threads=threads, carry=True)
    prefill = next(runner for key, runner in model.signatures.items() if key.startswith("prefill"))
    *_, chunk, context = prefill.inputs["mask"].shape
    layers = armnnpy.parse(path).signatures["decode"].network.layers
    products = [layer for layer in layers if layer.type == "FullyConnected"]
    weight_bytes = sum(tensor.info.nbytes for layer in products for tensor in layer.operands if tensor.is_constant)
    shares = np.array_split(np.ones(weight_bytes, bool), threads)

    def write():
        for position in range(chunk, chunk + ANSWER):
            model.signatures["decode"](**arguments([position], position, context))

    with ThreadPoolExecutor(threads) as pool:

        def scan():
            for _ in range(ANSWER):
                list(pool.map(np.argmin, shares))  # this is memchr, numpy's fastest way through memory

        steps = lambda: prefill(**arguments(range(chunk), 0, context)), write, scan
        reading, writing, scanning = np.median([list(map(seconds, steps)) for _ in range(ROUNDS + 1)][1:], axis=0)
    print(
        f"{path.stem}: reads {chunk / reading:.0f} and writes {ANSWER / writing:.0f} tokens/s, which is "
        f"{scanning / writing:.0%} of the memory's {ANSWER * weight_bytes / scanning / 1e9:.1f} GB/s"
    )


def perplexity(decode, tokens, context):
    losses = []
    for position, (token, following) in enumerate(itertools.pairwise(tokens)):
        logits = decode(**arguments([token], position, context))["logits"].ravel().astype("float64")
        losses.append(np.log(np.exp(logits - logits.max()).sum()) + logits.max() - logits[following])
    return np.exp(np.mean(losses))


def litert_decoder(path, threads):
    """LiteRT's `decode`, with the cache passed by hand."""
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path), num_threads=threads).get_signature_runner("decode")
    inputs, outputs = runner.get_input_details(), runner.get_output_details()
    cache = {name: np.zeros(each["shape"], each["dtype"]) for name, each in inputs.items() if name in outputs}

    def decode(**given):
        results = runner(**given, **cache)
        cache.update({name: results[name] for name in cache})
        return results

    return decode


def accuracy(path, threads, tokenizer, text):
    from tokenizers import Tokenizer

    decode = armnnpy.load(path, "CpuAcc", threads=threads, carry=True).signatures["decode"]
    context = decode.inputs["mask"].shape[-1]
    tokens = Tokenizer.from_file(str(tokenizer)).compile().encode(text.read_text()).ids[: context + 1]
    ours, theirs = (perplexity(each, tokens, context) for each in (decode, litert_decoder(path, threads)))
    print(f"{path.stem}: perplexity {ours:.3f} over {len(tokens) - 1} tokens, and {theirs:.3f} on LiteRT")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--perplexity", nargs=2, type=Path, metavar=("TOKENIZER", "TEXT"))
    args = parser.parse_args()
    for path in args.models:
        if args.perplexity:
            accuracy(path, args.threads, *args.perplexity)
        else:
            speed(path, args.threads)


if __name__ == "__main__":
    main()
