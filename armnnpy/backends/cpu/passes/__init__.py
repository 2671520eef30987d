"""CpuAcc's own rewrites of lowered kernels."""
