"""The constants of an int8 LSTM, which LiteRT works out in float32."""

import math
from collections.abc import Sequence

import numpy as np

from armnnpy.layers.recurrent import LstmDescriptor, LstmParameters
from armnnpy.quantization.multipliers import scale_ratio
from armnnpy.tensor import TensorInfo


class IntegerLstm:
    """An int8 LSTM's multipliers. Gates are Q3.12, then Q0.15 once activated; the cell's scale is a power of two."""

    def __init__(self, descriptor: LstmDescriptor, inputs: Sequence[TensorInfo]) -> None:
        x, hidden, cell, *listed = inputs
        parameters = LstmParameters.of(listed)
        self.cell_bits = 15 + round(math.log2(cell.scale))
        """The integer bits of the cell."""
        self.cell_limit = _limit(descriptor.cell_clip, cell.scale, 2**15)
        self.input_ratios, self.recurrent_ratios, self.peephole_ratios = {}, {}, {}
        for index, gate in parameters.gates.items():
            scale = descriptor.gate_scales[index] if gate.norm else 2**-12
            self.input_ratios[index] = scale_ratio(gate.weights.scale, x.scale, scale)
            self.recurrent_ratios[index] = scale_ratio(gate.recurrent.scale, hidden.scale, scale)
            if gate.peephole:
                self.peephole_ratios[index] = scale_ratio(gate.peephole.scale, 2 ** (self.cell_bits - 15), scale)
        inner_scale, self.inner_zero = descriptor.hidden_quantization or (hidden.scale, hidden.zero_point)
        self.inner_ratio = scale_ratio(2**-15, 2**-15, inner_scale)
        if parameters.projection:
            self.projection_ratio = scale_ratio(parameters.projection.scale, inner_scale, hidden.scale)
            self.projection_limit = _limit(descriptor.projection_clip, hidden.scale, 2**7)


def check_integer_lstm(descriptor: LstmDescriptor, inputs: Sequence[TensorInfo]) -> str | None:
    x, hidden, cell, *listed = inputs
    parameters = LstmParameters.of(listed)
    roles: list[tuple[TensorInfo | None, str]] = [(x, "int8"), (hidden, "int8"), (cell, "int16")]
    roles += [(parameters.projection, "int8"), (parameters.projection_bias, "int32"), (parameters.auxiliary_input, "")]
    for gate in parameters.gates.values():
        roles += zip(gate, ("int8", "int8", "int16", "int32", "int16"))
    if any(info and (info.dtype.name != kind or not (info.is_quantized or kind == "int32")) for info, kind in roles):
        return "it needs int8 inputs and weights, int32 biases, and an int16 cell, peepholes and coefficients"
    scales = [*(info.scale for info, _ in roles if info), *descriptor.gate_scales]
    if any(np.ndim(scale) or not scale > 0 for scale in scales):
        return "it needs one positive scale for each tensor"
    power = math.log2(cell.scale)
    if abs(power - round(power)) > 1e-3 or not -15 <= round(power) <= -9:
        return "its cell's scale must be a power of two from 2^-15 to 2^-9"
    return None


def fallback_variance(scale: float) -> int:
    """What a layer norm whose coefficients have this scale uses in place of a variance below 1."""
    return max(1, int(min(scale_ratio(10000, scale, 1), 2**30)))


def _limit(clip: float, scale: float, size: int) -> tuple[int, int]:
    """The stored bounds for a clip, in a type that reaches down to `-size`."""
    most = int(min(scale_ratio(clip, 1, scale), size - 1))
    return (-most, most) if most else (-size, size - 1)
