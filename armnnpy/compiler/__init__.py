"""What the accelerated backends share.

`lowering` turns a layer into kernels of a few families, written in the `ir`. `passes` rewrite those kernels, and
`llvm` makes machine code for the backends that need it.
"""
