"""Rewrites of lowered kernels that more than one backend wants. None changes a result."""
