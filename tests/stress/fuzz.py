"""Fuzzes the parsers and the optimizer with atheris, which follows their coverage. It needs `pip install atheris`.

The arguments are libFuzzer's: a folder for new finds, folders of models, and flags such as -max_total_time=600.
"""

import contextlib
import sys
import warnings

import atheris

with atheris.instrument_imports(include=["armnnpy"]):
    import armnnpy
    import armnnpy.backends.ref
    import armnnpy.parsers.onnx.parser
    import armnnpy.parsers.tflite.parser

from stress.mutations import LIMITS


def parse_and_optimize(data):
    with contextlib.suppress(armnnpy.ArmnnError):
        armnnpy.optimize(armnnpy.parse(data, LIMITS), ["CpuRef"], armnnpy.Options(limits=LIMITS))


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(sys.argv, parse_and_optimize)
    atheris.Fuzz()
