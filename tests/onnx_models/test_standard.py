"""ONNX's own tests of its operators. A refusal is allowed, up to a point. A wrong answer never is."""

import numpy as np
from harness.onnx_files import as_array, standard_cases

import armnnpy

LEAST_RIGHT = 1554
SAMPLE_STEP = 3
"""CpuAcc compiles each case, so it takes one in this many. The seed picks which."""


def is_right(case, backends):
    """False if armnnpy refuses the case."""
    try:
        model = armnnpy.load(case.model.SerializeToString(), backends)
        results = [model.run(*map(as_array, inputs)) for inputs, _ in case.data_sets]
    except armnnpy.ArmnnError:
        return False
    for outputs, (_, expected) in zip(results, case.data_sets):
        for got, want in zip(outputs, map(as_array, expected), strict=True):
            slack = {"float16": 4e-3, "float32": 1e-5}.get(want.dtype.name, 0)
            reach = slack * float(np.abs(want[np.isfinite(want)]).max(initial=0))
            assert (got.dtype, got.shape) == (want.dtype, want.shape), case.name
            np.testing.assert_allclose(got, want, slack and case.rtol, case.atol + reach, err_msg=case.name)
    return True


def test_the_standards_cases(request, rng):
    """One test, since each process that runs it must first generate the cases."""
    right = [case for case in standard_cases() if is_right(case, ["CpuRef"])]
    assert len(right) >= LEAST_RIGHT
    for case in right if request.config.getoption("--all-cases") else right[rng.integers(SAMPLE_STEP) :: SAMPLE_STEP]:
        assert is_right(case, ["CpuAcc", "CpuRef"]), case.name
