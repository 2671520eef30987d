"""Turns kernels into routines of LLVM IR, and into the calls to those routines."""
