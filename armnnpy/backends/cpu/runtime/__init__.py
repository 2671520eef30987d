"""Running compiled code: threads, command buffers and their cache."""
