"""`armnnpy compile`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_result, say
from armnnpy.utils.text import size


def compile_model(
    model: shared.ModelPath,
    cache_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="The cache to fill. Default: ARMNNPY_CACHE_DIR, or the user's.")
    ] = None,
    cpu: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="An instruction set such as avx2, or a processor such as cortex-a76. Default: this one.",
        ),
    ] = None,
    threads: shared.Threads = None,
    input_shape: shared.Shapes = None,
    fast_math: shared.FastMath = False,
    as_json: shared.AsJson = False,
) -> None:
    """Fill CpuAcc's cache ahead of time, so that it can ship in a read-only image."""
    shapes = shared.load_options(fast_math, input_shape, None)["input_shapes"]
    done = tools.precompile(
        model, cpu=cpu, threads=threads, input_shapes=shapes, fast_math=fast_math, cache_dir=cache_dir
    )
    if as_json:
        print_result(done.as_dict())
        return
    say(f"Compiled for {done.target} with threads={done.threads}. {done.folder} holds {size(done.cache_bytes)}.")
    say("To use it, set ARMNNPY_CACHE_DIR to that folder, and load with the same target, threads and shapes.")
