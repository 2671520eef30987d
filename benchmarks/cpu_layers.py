"""Times single layers other than convolutions on one thread of CpuAcc beside XNNPACK, and prints a Markdown table.

Each figure is the best of many turns. LiteRT's is `invoke` alone. CpuAcc's is its native call alone, so neither
copies an input or an output.

    python benchmarks/cpu_layers.py [WORD ...]
"""

import argparse
import inspect
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import armnnpy
from armnnpy.backends.cpu.memory import allocate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness.compare import random_array
from harness.writer import ModelWriter, single_operator

IMAGE, RGB = (1, 56, 56, 24), (1, 128, 128, 3)


def unary(name, shape=IMAGE, options=None, shares=False, **fields):
    def build(w, dtype):
        quantization = (1 / 256, -128) if shares and dtype == "int8" else ()
        return single_operator(
            w, name, [w.input(shape, dtype)], w.tensor(shape, dtype, *quantization), options, **fields
        )

    return build


def binary(name, shape, other, options=None):
    def build(w, dtype):
        return single_operator(w, name, [w.input(shape, dtype), w.input(other, dtype)], w.tensor(shape, dtype), options)

    return build


def moving(name, shape, result, *parameters, options=None, **fields):
    def build(w, dtype):
        x = w.input(shape, dtype)
        inputs = [x, *(w.constant(each, "int32") for each in parameters)]
        return single_operator(w, name, inputs, w.like(x, result), options, **fields)

    return build


def resize(name, shape, size):
    options = "ResizeBilinearOptions" if "BILINEAR" in name else "ResizeNearestNeighborOptions"
    return moving(name, shape, (1, *size, shape[3]), size, options=options, halfPixelCenters=True)


def transpose(shape, order):
    return moving("TRANSPOSE", shape, [shape[axis] for axis in order], order)


def conversion(w, dtype):
    """To the other type."""
    name, other = ("QUANTIZE", "int8") if dtype == "float32" else ("DEQUANTIZE", "float32")
    return single_operator(w, name, [w.input(IMAGE, dtype)], w.tensor(IMAGE, other))


def concatenation(w, dtype):
    x = w.input(IMAGE, dtype)
    w.table.inputs.append(y := w.like(x))
    return single_operator(w, "CONCATENATION", [x, y], w.like(x, (*IMAGE[:3], 48)), "ConcatenationOptions", axis=3)


def arg_max(w, dtype):
    inputs = [w.input((1, 65, 65, 21), dtype), w.constant(3, "int32")]
    return single_operator(w, "ARG_MAX", inputs, w.tensor((1, 65, 65), "int32"), "ArgMaxOptions", outputType=2)


def product(heads, rows, depth, columns, turned):
    def build(w, dtype):
        right = (heads, columns, depth) if turned else (heads, depth, columns)
        inputs = [w.input((heads, rows, depth), dtype), w.input(right, dtype)]
        y = w.tensor((heads, rows, columns), dtype, None if dtype == "float32" else 0.3)
        return single_operator(w, "BATCH_MATMUL", inputs, y, "BatchMatMulOptions", adjY=turned)

    return build


CASES = {
    "add": binary("ADD", IMAGE, IMAGE, "AddOptions"),
    "mul by channel": binary("MUL", IMAGE, (1, 1, 1, 24), "MulOptions"),
    "sub by RGB channel": binary("SUB", RGB, (3,), "SubOptions"),
    "PReLU": binary("PRELU", IMAGE, (1, 1, 24)),
    "leaky ReLU": unary("LEAKY_RELU", IMAGE, "LeakyReluOptions", alpha=0.1),
    "logistic": unary("LOGISTIC", shares=True),
    "hard swish": unary("HARD_SWISH"),
    "GELU": unary("GELU", IMAGE, "GeluOptions"),
    "softmax of 1,001": unary("SOFTMAX", (16, 1001), "SoftmaxOptions", True, beta=1.0),
    "softmax of 21": unary("SOFTMAX", (1917, 21), "SoftmaxOptions", True, beta=1.0),
    "softmax of 2": unary("SOFTMAX", (16384, 2), "SoftmaxOptions", True, beta=1.0),
    "quantize, dequantize": conversion,
    "bilinear x2": resize("RESIZE_BILINEAR", (1, 28, 28, 64), (56, 56)),
    "bilinear x8, 21 channels": resize("RESIZE_BILINEAR", (1, 17, 17, 21), (129, 129)),
    "bilinear, RGB": resize("RESIZE_BILINEAR", RGB, (160, 160)),
    "bilinear, 1 channel": resize("RESIZE_BILINEAR", (1, 128, 128, 1), (256, 256)),
    "nearest x2": resize("RESIZE_NEAREST_NEIGHBOR", (1, 28, 28, 64), (56, 56)),
    "mean of pixels": moving("MEAN", (1, 28, 28, 120), (1, 120), [1, 2], options="ReducerOptions"),
    "arg max of 21": arg_max,
    "pad pixels": moving("PAD", IMAGE, (1, 58, 58, 24), [[0, 0], [1, 1], [1, 1], [0, 0]]),
    "pad channels": moving("PAD", IMAGE, (1, 56, 56, 28), [[0, 0], [0, 0], [0, 0], [0, 4]]),
    "concatenation": concatenation,
    "slice of channels": moving("SLICE", IMAGE, (1, 56, 56, 12), [0, 0, 0, 12], [1, 56, 56, 12]),
    "to NCHW": transpose(IMAGE, (0, 3, 1, 2)),
    "to NHWC": transpose((1, 24, 56, 56), (0, 2, 3, 1)),
    "square transpose": transpose((512, 512), (1, 0)),
    "RGB to NCHW": transpose(RGB, (0, 3, 1, 2)),
    "RGB to NHWC": transpose((1, 3, 128, 128), (0, 2, 3, 1)),
    "channel shuffle": transpose((784, 2, 58), (0, 2, 1)),
    "attention scores": product(4, 197, 64, 197, True),
    "attention values": product(4, 197, 197, 64, False),
    "one query's scores": product(8, 1, 64, 256, True),
}


def aligned(array):
    """A copy that starts on a cache line, as both engines' own tensors do."""
    copy = allocate(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def microseconds(content, turns):
    model = armnnpy.Runtime().load(armnnpy.optimize(armnnpy.parse(content), ["CpuAcc"], armnnpy.Options(threads=1)))
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    arrays = [aligned(random_array(np.random.default_rng(0), each.shape, each.dtype)) for each in model.inputs]
    for detail, array in zip(interpreter.get_input_details(), arrays):
        interpreter.set_tensor(detail["index"], array)
    _results = model.run(*arrays)  # the native call goes on writing to these
    (workload,) = model._first._runs[0].workloads
    native = workload._call.__self__._run if inspect.ismethod(workload._call) else workload._call

    def best(function):
        times = []
        for _ in range(10):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
        return min(times) * 1e6

    return map(min, zip(*((best(interpreter.invoke), best(native)) for _ in range(turns))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the layers whose names have one of these")
    parser.add_argument("--turns", type=int, default=5)
    args, ratios = parser.parse_args(), []
    print("| Layer | float32: LiteRT µs | CpuAcc µs | Ratio | int8: LiteRT µs | CpuAcc µs | Ratio |")
    print("| --- |" + " ---: |" * 6)
    for name, build in CASES.items():
        if not args.words or any(word in name for word in args.words):
            cells = [name]
            for dtype in ("float32", "int8"):
                peer, ours = microseconds(build(ModelWriter(np.random.default_rng(0)), dtype), args.turns)
                ratios.append(peer / ours)
                cells += [f"{peer:.1f}", f"{ours:.1f}", f"{ratios[-1]:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}. Lowest: {min(ratios):.2f}.")


if __name__ == "__main__":
    main()
