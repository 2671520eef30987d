"""Loads and runs damaged copies of models. Anything but a result or an ArmnnError is a fault."""

import argparse
import functools
import resource
import warnings
from pathlib import Path

import numpy as np
from harness import assert_same, random_array

import armnnpy
from stress.mutator import Mutator
from stress.onnx_mutator import OnnxMutator
from stress.supervisor import report, supervise

LIMITS = armnnpy.Limits(tensor_bytes=8 << 20, total_bytes=64 << 20, loop_rounds=200)
"""Low, because a mutation that only makes a model large is valid, and would be slow."""
_MUTATORS = {".tflite": Mutator, ".onnx": OnnxMutator}
_MEMORY_CAP = 2 << 30


def exercise(data, backends, rng):
    """Loads the file on each backend and runs it once. Returns "ran", or the kind of the last refusal."""
    inputs, results, outcome = None, [], "ran"
    for backend in backends:
        try:
            with armnnpy.load(data, [backend, "CpuRef"], threads=2, limits=LIMITS) as model:
                inputs = inputs or [_input(rng, binding) for binding in model.inputs]
                results.append(model.run(*inputs))
        except armnnpy.ParseError:
            return "ParseError"  # the same on every backend
        except armnnpy.ArmnnError as error:
            outcome = type(error).__name__
    if len(results) > 1 and all(tensor.dtype.kind in "biu" for tensor in armnnpy.parse(data).tensors()):
        for backend, result in zip(backends[1:], results[1:]):
            assert_same(result, results[0], who=backend)
    return outcome


def _input(rng, binding):
    if binding.dtype.kind in "iu" and binding.quantization is None and rng.random() < 0.7:
        return rng.integers(0, 2, binding.shape).astype(binding.dtype)  # these may be indices
    return random_array(rng, binding.shape, binding.dtype)


def model_files(paths):
    return [file for path in paths for file in (_models_in(path) if path.is_dir() else [path])]


def _models_in(folder):
    return sorted(file for file in folder.iterdir() if file.suffix in _MUTATORS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite or .onnx files, or folders of them")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial, which is its seed")
    parser.add_argument("--backends", default="CpuRef,CpuAcc")
    parser.add_argument("--cpu-seconds", type=float, default=60, help="a trial that takes longer is a hang")
    parser.add_argument("--save", type=Path, help="holds the file of the latest trial")
    arguments = parser.parse_args()
    files = model_files(arguments.models)
    mutator = functools.cache(lambda file: _MUTATORS[file.suffix](file.read_bytes()))

    def trial(number):
        rng, file = np.random.default_rng(number), files[number % len(files)]
        data = mutator(file).mutate(rng)
        if arguments.save:
            arguments.save.write_bytes(data)
        try:
            return exercise(data, arguments.backends.split(","), rng)
        except Exception as error:
            error.add_note(file.name)
            raise

    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
    report(supervise(trial, range(arguments.first, arguments.first + arguments.count), arguments.cpu_seconds))


if __name__ == "__main__":
    main()
