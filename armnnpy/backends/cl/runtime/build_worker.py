"""A program that builds OpenCL programs for another process. `parallel_builds` runs it, and it imports no armnnpy.

Standard input holds a pickle of the device's names, the compiler's flags and the texts. Standard output gets a
pickle of the binaries.
"""

import os
import pickle
import sys


def main() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers write to standard output too
    import pyopencl as cl

    platform_name, device_name, flags, texts = pickle.load(sys.stdin.buffer)
    platforms = (each for each in cl.get_platforms() if each.name == platform_name)
    device = next(each for platform in platforms for each in platform.get_devices() if each.name == device_name)
    context = cl.Context([device])
    programs = [cl.Program(context, text).build(flags) for text in texts]
    binaries = [bytes(program.get_info(cl.program_info.BINARIES)[0]) for program in programs]
    with results:
        pickle.dump(binaries, results)


if __name__ == "__main__":
    main()
