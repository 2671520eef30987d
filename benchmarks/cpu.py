"""Times CpuAcc beside XNNPACK on one and two threads, and gives each model's share of one core's peak.

The peak is measured here, with a loop of nothing but the multiply-add that the model's convolutions use. A model's
work is counted as the file states it, so Winograd's method can take its share above 100%.

    python benchmarks/cpu.py FOLDER_OR_MODEL ...
"""

import argparse
import ctypes
import os
import statistics
import timeit
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from models import find_models, print_row

from armnnpy import tools
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cpu.codegen.calls import Routine
from armnnpy.backends.cpu.isa.base import FMA, MatrixInstruction
from armnnpy.backends.cpu.memory import MappedCode
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.targets import host_targets
from armnnpy.compiler.llvm import F32, I32, IrType, Variable
from armnnpy.options import Options

THREADS = (1, 2)
SUMS, ROUNDS = 12, 200_000


@dataclass(frozen=True)
class MultiplyAdds(Routine):
    """Takes memory for its factors and sums."""

    instruction: MatrixInstruction

    def emit(self, code):
        lanes, memory = code.target.lanes, code.parameters[0]
        sums = memory.pointing_to(F32 if self.instruction.is_float else I32)
        element = IrType.storing(np.dtype(self.instruction.dtype))
        factor = memory.pointing_to(element).load(lanes * self.instruction.group)
        totals = [Variable((sums + lanes * index).load(lanes)) for index in range(SUMS)]
        with code.loop(0, ROUNDS):
            for total in totals:
                # Where the product is an instruction of its own, it must not be the same in every round.
                other = total.get().reinterpret(element) if self.instruction.group == 2 else factor
                total.set(self.instruction.emit(total.get(), factor, other))
        for index, total in enumerate(totals):
            (sums + lanes * index).store(total.get())


def peak(instruction, target):
    """Multiply-adds a second."""
    images = Library(target, DiskCache(Options())).images([MultiplyAdds(instruction)])
    code = MappedCode(list(images.values()), target.architecture.code_alignment)
    call, memory = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code.addresses[0]), np.zeros(SUMS * target.lanes, np.int32)
    seconds = min(timeit.repeat(lambda: call(memory.ctypes.data), number=1, repeat=500))
    return ROUNDS * SUMS * target.lanes * instruction.group / seconds


def work(model):
    """The model's multiply-adds, and whether most are in floats."""
    counts = Counter()
    for layer in tools.inspect(model, "CpuRef").layers:
        counts[any("float" in output for output in layer.outputs)] += layer.multiply_adds
    return counts.total(), counts[True] > counts[False]


def race(model, threads, seconds):
    """Both engines get the same cores, since those of a shared host differ in speed."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[-threads:])
    try:
        return tools.bench(model, ["LiteRT", "CpuAcc"], threads=threads, seconds=seconds)
    finally:
        os.sched_setaffinity(0, cores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="models, folders of them, or .txt lists of their names")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each engine, model and thread count")
    args = parser.parse_args()

    target = host_targets()[0]
    peaks = {True: peak(FMA, target), False: peak(target.int8_instruction, target)}
    print(f"{target}: {peaks[True] / 5e8:.0f} GFLOP/s in float32, {peaks[False] / 5e8:.0f} GOP/s in 8 bits\n")
    print_row("Model", "LiteRT ms", "CpuAcc ms", "Share of peak", "Ratio", "Ratio, 2 threads")
    print_row("---", *["---:"] * 5)
    ratios = []
    for model in find_models(args.paths):
        results = [race(model, count, args.seconds) for count in THREADS]
        ratios.append([result.speedup(result.timings[1]) for result in results])
        (theirs, ours), (count, is_float) = (timing.median_ms for timing in results[0].timings), work(model)
        share = count / (ours / 1e3) / peaks[is_float]
        print_row(model.stem, f"{theirs:.3g}", f"{ours:.3g}", f"{share:.0%}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    print_row("Geometric mean", "", "", "", *(f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios)))


if __name__ == "__main__":
    main()
