"""`armnnpy export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_result, say
from armnnpy.utils.text import size


def export(
    model: shared.ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.", show_default=False)],
    backend: Annotated[str, Option("--compute", "-c", metavar="BACKEND", help="CpuAcc or Hexagon.")] = "CpuAcc",
    cpu: Annotated[
        str | None, Option(metavar="NAME", help="An instruction set or a processor. Default: this one.")
    ] = None,
    threads: Annotated[int, Option(metavar="N", help="The most threads that the program may bring to a run.")] = 1,
    name: Annotated[str | None, Option(help="How its files and functions are named. Default: as the model.")] = None,
    input_shape: shared.Shapes = None,
    fast_math: shared.FastMath = False,
    carry: shared.Carry = False,
    as_json: shared.AsJson = False,
) -> None:
    """Write an object file, its header and an example main.c, for a program with no Python."""
    shapes = shared.load_options(fast_math, input_shape, None)["input_shapes"]
    done = tools.export(
        model,
        output,
        backend,
        cpu=cpu,
        threads=threads,
        name=name,
        input_shapes=shapes,
        fast_math=fast_math,
        carry=carry,
    )
    if as_json:
        print_result(done.as_dict())
        return
    say(f"Wrote {', '.join(done.files)}, for {done.target}. An instance needs {size(done.memory_bytes)} of memory.")
