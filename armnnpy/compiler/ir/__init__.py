"""The kernel IR: kernels read and write strided views of tensors, and end in a scalar expression."""
