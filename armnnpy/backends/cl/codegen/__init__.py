"""OpenCL C for each kernel family, from the .cl files in `kernels` and generated functions."""
