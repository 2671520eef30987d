"""OpenCL devices, programs, memory and queues."""
