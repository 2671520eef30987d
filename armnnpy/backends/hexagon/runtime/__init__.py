"""The emulated DSP: its process, shared memory and monitor program."""
