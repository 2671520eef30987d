"""Times a model on CpuAcc at a new input size in each request, beside LiteRT, and prints a row of a Markdown table.

The engines take turns, on one thread. LiteRT resizes, allocates and runs. The last column is the time of the plan with
run-time sizes over that of a plan of its own, at the middle of the range.

    python benchmarks/sizes.py model.tflite --axis 1 100 300 --axis 2 100 300
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import armnnpy

TURNS = 15


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def litert(path):
    """A function that runs the model on an array of any size."""
    interpreter = Interpreter(model_path=path, num_threads=1)
    [given] = interpreter.get_input_details()

    def run(x):
        interpreter.resize_tensor_input(given["index"], x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(given["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--axis", type=int, nargs=3, action="append", required=True, metavar=("AXIS", "LEAST", "MOST"))
    parser.add_argument("--requests", type=int, default=60)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as cache:
        model, peer = armnnpy.load(args.model, threads=1, cache_dir=cache), litert(args.model)
        [binding] = model.inputs

        def request(choose):
            sizes = {axis: int(choose(least, most)) for axis, least, most in args.axis}
            shape = [sizes.get(axis, size) for axis, size in enumerate(binding.shape)]
            return binding.quantize(rng.standard_normal(shape))

        middle = request(lambda least, most: (least + most) // 2 + 1)
        first = seconds(model.run, middle)
        peer(middle)
        requests = (request(rng.integers) for _ in range(args.requests))
        theirs, ours = np.mean([(seconds(peer, x), seconds(model.run, x)) for x in requests], axis=0)
        fixed = armnnpy.load(args.model, threads=1, cache_dir=cache, input_shapes={binding.name: middle.shape})
        cost = statistics.median(seconds(model.run, middle) / seconds(fixed.run, middle) for _ in range(TURNS))
    print("| Model | First new size, s | LiteRT, ms | armnnpy, ms | Ratio | Time against its own plan |")
    print("|---|---|---|---|---|---|")
    cells = first, theirs * 1e3, ours * 1e3, theirs / ours, cost
    print(f"| {Path(args.model).stem} | {' | '.join(f'{cell:.2f}' for cell in cells)} |")


if __name__ == "__main__":
    main()
