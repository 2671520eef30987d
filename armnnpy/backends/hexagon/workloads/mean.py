"""Mean on Hexagon."""

from armnnpy.backends.accelerated import KernelBackend
from armnnpy.backends.hexagon.workloads.reduce import HexagonReduceWorkload
from armnnpy.network import Layer


class HexagonMeanWorkload(HexagonReduceWorkload):
    """A sum whose epilogue divides. Its variants are those of any reduction.

    HVX v66 has no floats, so float16 values are summed exactly in fixed point, and scalar code scales the sums.
    """

    @classmethod
    def validate(cls, layer: Layer, backend: KernelBackend) -> str | None:
        reason, dtype = super().validate(layer, backend), layer.outputs[0].dtype
        if reason and dtype.name not in ("uint8", "int8", "float16"):
            return f"it averages uint8, int8 and float16, not {dtype}"
        return reason
