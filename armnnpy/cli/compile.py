"""`armnnpy compile`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_result, say
from armnnpy.errors import InvalidArgumentError
from armnnpy.utils.text import size


def compile_model(
    model: shared.ModelPath,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.armnnpy", help="Write a package, instead of a cache.")
    ] = None,
    cache_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="The cache to fill. Default: ARMNNPY_CACHE_DIR, or the user's.")
    ] = None,
    cpu: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="An instruction set such as avx2, or a processor such as cortex-a76. Default: this one. "
            "A package takes several.",
        ),
    ] = None,
    threads: shared.Threads = None,
    input_shape: shared.Shapes = None,
    fast_math: shared.FastMath = False,
    carry: shared.Carry = False,
    as_json: shared.AsJson = False,
) -> None:
    """Write a package, or fill CpuAcc's cache, so that a device compiles nothing."""
    shapes = shared.load_options(fast_math, input_shape, None)["input_shapes"]
    options: dict[str, Any] = {"threads": threads, "input_shapes": shapes, "fast_math": fast_math, "carry": carry}
    cpus = [name for names in cpu or () for name in names.split(",")]
    if output is not None:
        shared.check_targets([output], [])
        _report(tools.write_package(model, output, cpu=cpus, cache_dir=cache_dir, **options), as_json)
        return
    if len(cpus) > 1:
        raise InvalidArgumentError(
            "A cache is filled for one --cpu at a time. Run it for each, or write a package with -o."
        )
    done = tools.precompile(model, cpu=next(iter(cpus), None), cache_dir=cache_dir, **options)
    if as_json:
        print_result(done.as_dict())
        return
    say(f"Compiled for {done.target} with threads={done.threads}. {done.folder} holds {size(done.cache_bytes)}.")
    say("To use it, set ARMNNPY_CACHE_DIR to that folder, and load with the same target, threads and shapes.")


def _report(done: tools.Packaging, as_json: bool) -> None:
    if as_json:
        print_result(done.as_dict())
        return
    say(f"Wrote {done.path}, {size(done.package_bytes)}, for {', '.join(done.targets)}.")
    if done.takes_other_sizes:
        say("It also has code for other sizes of the dynamic axes.")
    if done.reference_layers:
        say(f"These layers run on CpuRef: {', '.join(done.reference_layers)}.")
