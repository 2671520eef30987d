"""Quantized arithmetic as LiteRT's reference kernels define it: multipliers, fixed point and tables."""
