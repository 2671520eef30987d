"""`armnnpy compare`."""

from typing import Annotated

from typer import Exit, Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import complain, print_result, print_table, say
from armnnpy.utils.text import counted


def compare(
    model: shared.ModelPath,
    inputs: shared.OneSample = None,
    compute: Annotated[
        list[str] | None,
        Option("--compute", "-c", metavar="A,B", help="Two backends, or one and a peer. Default: CpuAcc,CpuRef."),
    ] = None,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="How far floats may differ, relative to the tensor's largest value.")
    ] = 1e-4,
    input_shape: shared.Shapes = None,
    threads: shared.Threads = None,
    fast_math: shared.FastMath = False,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare two backends, or one with LiteRT's reference kernels or OnnxRuntime, layer by layer.

    Integers must be equal. The exit status is 1 if anything differs.
    """
    options = shared.load_options(fast_math, input_shape, option)
    engines = shared.backend_list(compute) or ["CpuAcc"]
    found = tools.compare(model, engines, inputs=inputs or (), tolerance=tolerance, threads=threads, **options)
    first, both = found.first_difference, " and ".join(found.engines)
    if as_json:
        print_result(found.as_dict())
    else:
        rows = [_difference_row(each, each.layer) for each in found.layers]
        rows += [_difference_row(each, f"output {each.tensor}") for each in found.outputs]
        print_table(["Layer", "Type", "Ran on", ">Differing", ">Largest", ">Relative"], rows)
        agreement = f"{both} agree on {counted(len(found.layers), 'tensor')} and the outputs."
        say(_verdict(found, first) if first else agreement, "bold")
    if first:
        complain("error", f"{both} differ.")
        raise Exit(1)


def _difference_row(found: tools.Difference, title: str) -> list[object]:
    figures = f"{found.differing:,}", f"{found.largest:.3g}", f"{found.relative:.2g}"
    return [title, found.type, ", ".join(found.backends), *figures]


def _verdict(found: tools.Comparison, first: tools.Difference) -> str:
    amount = f"{counted(first.differing, 'value')}, by up to {first.largest:.3g}"
    if first.shapes[0] != first.shapes[1]:
        amount = f"its shape, {first.shapes[0]} against {first.shapes[1]}"
    if any(first is each for each in found.layers):
        return f"The first layer that differs is {first.layer} ({first.type}), in {amount}."
    return f"Every layer agrees on its own, but when they are fused, output {first.tensor} differs in {amount}."
