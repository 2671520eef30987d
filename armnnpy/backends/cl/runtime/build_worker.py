"""A program that builds OpenCL programs for another process. `parallel_builds` runs it, and it imports no armnnpy.

Standard input holds a pickle of the device's names, the compiler's flags and the texts. The binaries go to the file
that the argument names, and closing standard output tells that they are there.
"""

import os
import pickle
import sys
from pathlib import Path


def main() -> None:
    import pyopencl as cl

    platform_name, device_name, flags, texts = pickle.load(sys.stdin.buffer)
    platforms = (each for each in cl.get_platforms() if each.name == platform_name)
    device = next(each for platform in platforms for each in platform.get_devices() if each.name == device_name)
    context = cl.Context([device])
    programs = [cl.Program(context, text).build(flags) for text in texts]
    binaries = [bytes(program.get_info(cl.program_info.BINARIES)[0]) for program in programs]
    partial = Path(f"{sys.argv[1]}.partial")
    partial.write_bytes(pickle.dumps(binaries))
    partial.replace(sys.argv[1])
    os.close(1)


if __name__ == "__main__":
    main()
