"""Estimates the speed of CpuAcc's matrix loops on Arm cores with llvm-mca, and prints a Markdown table.

Each model is planned for each core, on any machine. The innermost loops of its heaviest matrix routines then go through
LLVM's model of that core. A cell has multiply-adds a cycle, weighted by each routine's work, and their share of the
core's peak. llvm-mca takes every load to hit the first-level cache, and sees nothing outside those loops.

    python benchmarks/arm_estimates.py MODEL ... [--mca llvm-mca-22]
"""

import argparse
import functools
import math
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from armnnpy.backends.cpu.codegen.control import Instruction
from armnnpy.backends.cpu.codegen.gemm import GemmRoutine
from armnnpy.backends.cpu.codegen.narrow_gemm import NarrowGemmRoutine
from armnnpy.backends.cpu.runtime import program
from armnnpy.backends.cpu.runtime.library import Library, generate
from armnnpy.backends.cpu.targets import target_named
from armnnpy.compiler.llvm.compiler import compile_assembly

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness.assembly import inner_loops
from harness.standalone import compiled

ROUNDS = 50
PRODUCTS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "smmla": 32}
"""The multiply-adds of each instruction on a whole register."""
RESULT_STORE = re.compile(r"st\w+\s[^\[]*\[x")
"""A store that is not to the stack."""


class Core(NamedTuple):
    model: str
    """The processor whose pipelines llvm-mca simulates."""
    pipes: int
    """How many of the instructions in PRODUCTS it can start in a cycle."""


CORES = {
    "cortex-a53": Core("cortex-a53", 1),
    "cortex-a55": Core("cortex-a55", 1),
    "cortex-a72": Core("cortex-a72", 1),
    "cortex-a76": Core("neoverse-n1", 2),  # LLVM would take a Cortex-A57's pipelines. The N1 has the A76's own.
    "neoverse-v2": Core("neoverse-v2", 4),
}


def multiply_adds(call):
    """Those of a call to a matrix routine, and 0 for any other."""
    match call.routine:
        case GemmRoutine(channels=channels, words=words, runs=runs, instruction=instruction):
            depth = words * instruction.group * math.prod(count for count, _ in runs)
        case NarrowGemmRoutine(channels=channels, layout=layout):
            depth = layout.depth
        case _:
            return 0
    rows, blocks = call.arguments[:2]
    return rows * blocks * channels * depth


@functools.cache
def work_by_routine(path, target):
    """Plans the model, and compiles nothing."""
    with (
        mock.patch.object(Library, "images", lambda library, routines: dict.fromkeys(routines, b"")),
        mock.patch.object(Library, "dispatcher", None),
        mock.patch.object(program, "record", wraps=program.record) as record,
    ):
        compiled(path.read_bytes(), target)
    tasks = [task for recording in record.call_args_list for layer in recording.args[0] for task in layer]
    work = Counter()
    for call in (call for task in tasks if not isinstance(task, Instruction) for chunk in task for call in chunk):
        work[call.routine] += multiply_adds(call)
    return +work


def products(loop):
    return [PRODUCTS[line.split()[0]] for line in loop if line.split()[0] in PRODUCTS]


@functools.cache
def hot_loop(routine, target):
    """The innermost loop with the most products. It is empty where the depth is too short for a loop of its own."""
    loops = inner_loops(compile_assembly([generate(routine, target)], target.machine))
    loops = [loop for loop in loops if not any(map(RESULT_STORE.match, loop))]
    return max(filter(products, loops), key=lambda loop: sum(products(loop)), default=[])


def cycles(loop, core, mca):
    """For one round of the loop."""
    command = [mca, "-mtriple=aarch64", f"-mcpu={core.model}", f"-iterations={ROUNDS}", "-all-views=0", "-summary-view"]
    report = subprocess.run(command, input="\n".join(loop), stdout=subprocess.PIPE, text=True, check=True).stdout
    simulated = int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / ROUNDS
    return max(simulated, len(products(loop)) / core.pipes)  # LLVM's Cortex-A55 starts two fmla, and a real one cannot


def estimate(path, name, count, mca):
    """Multiply-adds a cycle, their share of the peak, and the share of the matrix work that they stand for."""
    core, target = CORES[name], target_named(name)
    work = work_by_routine(path, target)
    covered = taken = least = 0
    for routine, amount in work.most_common(count):
        if loop := hot_loop(routine, target):
            rounds = amount / sum(products(loop))
            covered += amount
            taken += rounds * cycles(loop, core, mca)
            least += rounds * len(products(loop)) / core.pipes
    return covered / taken, least / taken, covered / work.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--mca", default="llvm-mca", help="the program, from LLVM 19 or later")
    parser.add_argument("--routines", type=int, default=12, help="how many of each model's heaviest to take")
    args = parser.parse_args()
    print(f"| Model | {' | '.join(CORES)} | Matrix work covered |")
    print("| --- |" + " ---: |" * (len(CORES) + 1))
    for path in args.models:
        estimates = [estimate(path, name, args.routines, args.mca) for name in CORES]
        cells = [f"{rate:.1f} ({share:.0%})" for rate, share, _ in estimates]
        print(f"| {path.stem} | {' | '.join(cells)} | {min(each[2] for each in estimates):.0%} |", flush=True)


if __name__ == "__main__":
    main()
