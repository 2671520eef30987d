"""Float inputs that meet 8-bit weights are quantized in each run, by their own range."""

import numpy as np

from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Array, Shape


def quantize_by_range(x: Array, axes: Shape, asymmetric: bool) -> tuple[Array, Array]:
    """Quantizes each slice along the axes: gives its 8-bit values less the zero point, and its float32 scale."""
    x = x.astype(np.float32, copy=False)
    low, high = x.min(axes, keepdims=True, initial=0), x.max(axes, keepdims=True, initial=0)
    if not asymmetric:
        reach = np.where(low == high, 127, np.maximum(-low, high))
        return np.clip(round_away(x * (127 / reach)), -127, 127).astype(np.float64), reach / 127
    step = np.where(low == high, 1, (high.astype(np.float64) - low) / 255)
    # The two are equal but for rounding, and LiteRT takes the one with the smaller terms.
    from_low, from_high = -128 - low / step, 127 - high / step
    zero = round_away(np.where(128 - low / step < 127 + high / step, from_low, from_high)).astype(np.float32)
    scale = step.astype(np.float32)
    return np.clip(round_away(zero + x * (1 / scale)), -128, 127).astype(np.float64) - zero, scale
