"""LLVM IR for each kernel family, in HVX instructions."""
