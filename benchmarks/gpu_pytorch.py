"""Times models on GpuAcc with `fast_math` beside PyTorch on an NVIDIA card, and prints a Markdown table.

PyTorch runs the same architecture, from torchvision or transformers, at its best: float16, channels last, batch norm
folded, fused attention, cuDNN's fastest kernels and a CUDA graph. Both engines take and give numpy arrays, through
pinned memory, and take turns. The ratio is PyTorch's median time over armnnpy's, so above 1 is ahead.

    python benchmarks/gpu_pytorch.py mobilenet_v2=FILE.tflite resnet50=FILE.tflite
    python benchmarks/gpu_pytorch.py --batches 1 -- minilm=FILE.tflite dinov2=FILE.tflite whisper=FILE.tflite
"""

import argparse
import statistics
import time

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse

import armnnpy

TURNS, RUNS_PER_TURN = 10, 20
COLUMNS = ["Network", "Batch", "PyTorch ms", "armnnpy ms", "Ratio", "Error of fast_math"]


def on_card(module):
    return module.eval().half().to("cuda", memory_format=torch.channels_last)


def classifier(name):
    network = on_card(fuse(torchvision.models.get_model(name).eval()))
    return lambda image: network(image.half().permute(0, 3, 1, 2))


def minilm():
    """all-MiniLM-L6-v2: BERT, the mean over the tokens that count, and a length of 1."""
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    bert = on_card(BertModel(config, add_pooling_layer=False))

    def embed(ids, mask):
        # With four axes the mask is used as it is. Otherwise the host looks at it, which a graph cannot hold.
        states = bert(ids, attention_mask=mask.bool()[:, None, None]).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))

    return embed


def dinov2():
    from transformers import Dinov2Config, Dinov2Model

    network = on_card(Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=224)))
    return lambda image: network(image.half()).last_hidden_state


def whisper():
    from transformers import WhisperConfig, WhisperModel

    encoder = on_card(WhisperModel(WhisperConfig()).encoder)  # the defaults are the tiny model's
    return lambda features: encoder(features.half()).last_hidden_state


TRANSFORMERS = {"minilm": minilm, "dinov2": dinov2, "whisper": whisper}


class GraphedNetwork:
    def __init__(self, name, arrays):
        self._network = TRANSFORMERS[name]() if name in TRANSFORMERS else classifier(name)
        self._staged = [torch.from_numpy(array).pin_memory() for array in arrays]
        self._inputs = [staged.cuda() for staged in self._staged]
        self._result = torch.zeros(self._forward().shape, pin_memory=True)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._result.copy_(self._forward(), non_blocking=True)

    def run(self, *arrays):
        for staged, array in zip(self._staged, arrays):
            staged.copy_(torch.from_numpy(array))
        self._graph.replay()
        torch.cuda.synchronize()
        return [self._result.numpy().copy()]

    @torch.no_grad()
    def _forward(self):
        for tensor, staged in zip(self._inputs, self._staged):
            tensor.copy_(staged, non_blocking=True)
        return self._network(*self._inputs).float()


def random_input(rng, binding, batch):
    """Integers are tokens or a mask, and 0 and 1 serve as both."""
    shape = (batch, *binding.shape[1:])
    return (rng.uniform(-1, 1, shape) if binding.dtype.kind == "f" else rng.integers(2, size=shape)).astype(
        binding.dtype
    )


def milliseconds(engines, feeds):
    times = [[] for _ in engines]
    for _ in range(TURNS):
        for engine, own in zip(engines, times):
            for run in range(RUNS_PER_TURN):
                start = time.perf_counter()
                engine.run(*feeds[run % len(feeds)])
                own.append(time.perf_counter() - start)
    return [statistics.median(own) * 1e3 for own in times]


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def measure(name, path, batches, device):
    options, rng = {"backend_options": {"GpuAcc": {"device": device, "quick_load": False}}}, np.random.default_rng(0)
    exact = armnnpy.load(path, ["GpuAcc"], **options)
    for batch in batches:
        feeds = [[random_input(rng, binding, batch) for binding in exact.inputs] for _ in range(3)]
        shapes = {binding.name: array.shape for binding, array in zip(exact.inputs, feeds[0])}
        with armnnpy.load(path, ["GpuAcc"], fast_math=True, input_shapes=shapes, **options) as fast:
            peer = GraphedNetwork(name, feeds[0])
            theirs, ours = milliseconds([peer, fast], feeds)
            wanted = np.concatenate([exact.run(*(each[None] for each in sample))[0] for sample in zip(*feeds[0])])
            error = np.abs(fast.run(*feeds[0])[0] - wanted).max() / np.abs(wanted).max()
            if peer.run(*feeds[0])[0].size != wanted.size and name in TRANSFORMERS:
                raise SystemExit(f"{path} does not give the output that PyTorch's {name} does.")
        print_row(name, batch, f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.2f}", f"{error:.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", nargs="+", metavar="NAME=FILE", help="a network's name, and a float32 .tflite")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--device", default="NVIDIA", help="GpuAcc's device option")
    args = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.\n")
    print_row(*COLUMNS)
    print_row("---", *["---:"] * (len(COLUMNS) - 1))
    for network in args.networks:
        name, _, path = network.partition("=")
        measure(name, path, args.batches, args.device)


if __name__ == "__main__":
    main()
