"""Running compiled code: memory, threads, command buffers and their cache."""
