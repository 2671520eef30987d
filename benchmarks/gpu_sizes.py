"""Times a model on GpuAcc at a new input size in each request, and prints a row of a Markdown table.

Each size then comes again, with other values. The first three are not counted. The last column is the time of the plan
with run-time sizes over that of a plan of its own, at the middle of the range. An axis is resized in every input.

    python benchmarks/gpu_sizes.py model.tflite --axis 1 100 300 --axis 2 100 300
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

import armnnpy

UNCOUNTED, TURNS = 3, 25
COLUMNS = ["Model", "New size, µs", "Repeated, µs", "Ratio", "Time against its own plan"]


def microseconds(model, arrays):
    start = time.perf_counter()
    model.run(*arrays)
    return (time.perf_counter() - start) * 1e6


def request(model, rng, sizes):
    """Noise, or ones for indices and masks."""
    shapes = ([sizes.get(axis, size) for axis, size in enumerate(binding.shape)] for binding in model.inputs)
    return [
        binding.quantize(
            rng.standard_normal(shape) if binding.dtype.kind == "f" or binding.quantization else np.ones(shape)
        )
        for binding, shape in zip(model.inputs, shapes)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--axis", type=int, nargs=3, action="append", required=True, metavar=("AXIS", "LEAST", "MOST"))
    parser.add_argument("--requests", type=int, default=60)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    model, times, seen = armnnpy.load(args.model, ["GpuAcc", "CpuRef"]), [], []
    while len(times) < UNCOUNTED + args.requests:
        sizes = {axis: int(rng.integers(least, most)) for axis, least, most in args.axis}
        if sizes not in seen[-1:]:
            seen.append(sizes)
            times.append([microseconds(model, request(model, rng, sizes)) for _ in range(2)])
    new, repeated = np.mean(times[UNCOUNTED:], axis=0)

    middle = request(model, rng, {axis: (least + most) // 2 for axis, least, most in args.axis})
    shapes = {binding.name: array.shape for binding, array in zip(model.inputs, middle)}
    fixed = armnnpy.load(args.model, ["GpuAcc", "CpuRef"], input_shapes=shapes)
    cost = statistics.median(microseconds(model, middle) / microseconds(fixed, middle) for _ in range(TURNS))
    print(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    print(f"| {Path(args.model).stem} | {new:.0f} | {repeated:.0f} | {new / repeated:.2f} | {cost:.2f} |")


if __name__ == "__main__":
    main()
