import numpy as np
import pytest
from stress.graphs import TYPES, check_graph
from stress.random_network import random_network

import armnnpy
from armnnpy.backends.cpu.codegen.bands import Chain
from armnnpy.backends.cpu.codegen.stage import Stage

SEEDS = {"CpuAcc": 14, "GpuAcc": 2, "Hexagon": 2, "CpuAcc,GpuAcc": 2, "Hexagon,GpuAcc,CpuAcc": 2}
"""Building kernels is slow, so these are few. stress.graphs runs any number."""


@pytest.mark.parametrize(("mix", "number"), [(mix, number) for mix, count in SEEDS.items() for number in range(count)])
def test_backends_agree(require, rng, mix, number):
    for backend in mix.split(","):
        require(backend)
    check_graph(int(rng.integers(10**6)) * 35 + number + 1, mix.split(","), blocks=6 if mix == "CpuAcc" else 4)


@pytest.mark.backend("CpuAcc")
def test_the_graphs_reach_the_fast_paths(monkeypatch):
    stages, longest, original = set(), 0, Stage.__init__
    monkeypatch.setattr(Stage, "__init__", lambda own, *given: stages.add(type(own).__name__) or original(own, *given))
    options = armnnpy.Options(threads=2, profile=True)  # a profiled load recalls nothing
    for seed, dtype in enumerate(TYPES * 3):
        plan = armnnpy.optimize(random_network(np.random.default_rng(seed), dtype, 6), None, options).plan
        kernels = [kernel for step in plan.steps for kernel in getattr(step.layer, "kernels", ())]
        longest = max([longest, *(len(kernel.kernels) for kernel in kernels if isinstance(kernel, Chain))])
    assert longest >= 2
    assert {"WinogradStage", "ConvolutionStage", "WindowStage"} <= stages
