"""GpuAcc's own rewrites of lowered kernels, and its choice of layouts."""
