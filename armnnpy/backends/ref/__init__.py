"""CpuRef: every layer in plain numpy. It is the specification for the other backends."""

from armnnpy.backends.ref.backend import RefBackend
