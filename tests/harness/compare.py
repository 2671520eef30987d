"""Runs one case on LiteRT, on CpuRef, and on every other backend that accepts it."""

from collections import Counter

import numpy as np

import armnnpy
from harness.sampling import CASES_PER_TEST, is_revealing
from harness.standalone import can_run, run_standalone


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "fc":
        values = rng.uniform(-2, 2, shape)
        return np.asarray(values + 1j * rng.uniform(-2, 2, shape) if dtype.kind == "c" else values, dtype)
    low, high = max(np.iinfo(dtype).min, -(2**15)), min(np.iinfo(dtype).max, 2**15 - 1)
    return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)


def assert_same(got, want, tolerance=None, who=""):
    """Integers must be equal. Floats may differ by `tolerance` times the largest finite value."""
    assert len(got) == len(want), who
    for ours, theirs in zip(got, want):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), who
        if theirs.dtype.kind not in "fc":
            np.testing.assert_array_equal(ours, theirs, err_msg=who)
            continue
        share = tolerance or (2e-3 if theirs.dtype == "float16" else 1e-5)
        largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-6))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * largest, err_msg=who)


class Checker:
    """The `check` fixture. `backends` drew this test, and the others in `coverage` take only what is new to them."""

    def __init__(self, rng, oracle, backends, coverage, all_cases, cpu_targets=(), gpu_storage="auto", save_as=None):
        self.rng, self.oracle, self.backends, self.all_cases = rng, oracle, backends, all_cases
        self._coverage = coverage
        self._cpu_targets, self._save_as, self._spent = cpu_targets, save_as, Counter()
        self._options = {"GpuAcc": {"storage": gpu_storage}}

    def __call__(self, model, *runs, tolerance=None, litert=True, resolver="BUILTIN_REF"):
        """Checks the bytes of a .tflite, or a Network, and returns CpuRef's outputs for the last run.

        Each run is a list of inputs; the default is two random ones. LiteRT judges only files.
        """
        if self._save_as and isinstance(model, bytes) and not self._save_as.exists():
            self._save_as.parent.mkdir(parents=True, exist_ok=True)
            self._save_as.write_bytes(model)
        with armnnpy.load(model, ["CpuRef"], reference_arithmetic=True) as reference:
            runs = runs or [self.random_inputs(reference) for _ in range(2)]
            expected = [reference.run(*arrays) for arrays in runs]
            plan = reference._optimized.plan
        if litert and isinstance(model, bytes):
            for ours, theirs in zip(expected, self.oracle.run(model, runs, resolver)):
                assert_same(ours, theirs, tolerance, "CpuRef against LiteRT")
        reveals = all(map(is_revealing, zip(*expected)))
        for backend, coverage in self._coverage.items():
            is_due = backend in self.backends and (
                self.all_cases or self._spent[backend] < CASES_PER_TEST.get(backend, 1)
            )
            if (reveals and coverage.extend(plan)) or is_due:
                with armnnpy.load(
                    model, [backend, "CpuRef"], backend_options=self._options, reference_arithmetic=True
                ) as loaded:
                    for arrays, want in zip(runs, expected):
                        assert_same(loaded.run(*arrays), want, tolerance, f"{backend} against CpuRef")
                    self._spent[backend] += is_due and any(record.backend == backend for record in loaded.placement)
                    fits = can_run(loaded) and [b.shape for b in loaded.inputs] == [np.shape(x) for x in runs[0]]
                for target in self._cpu_targets if fits else ():
                    got = run_standalone(model, target, runs[0], 2, at_end=self._spent[backend] % 3 > 0)
                    assert_same(got, expected[0], tolerance, f"{target} code against CpuRef")
        return expected[-1]

    def on(self, backend, model, *runs, tolerance=None, **options):
        """Checks that one backend takes the whole model and agrees with CpuRef. Returns the loaded model."""
        loaded = armnnpy.load(model, [backend], **options)
        with armnnpy.load(model, ["CpuRef"]) as reference:
            for arrays in runs or [self.random_inputs(reference) for _ in range(2)]:
                assert_same(loaded.run(*arrays), reference.run(*arrays), tolerance, f"{backend} against CpuRef")
        return loaded

    def random_inputs(self, model):
        return [random_array(self.rng, binding.shape, binding.dtype) for binding in model.inputs]
