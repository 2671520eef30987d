"""The list of commands."""

from typing import Annotated

import typer

from armnnpy.cli.bench import bench
from armnnpy.cli.compare import compare
from armnnpy.cli.compile import compile_model
from armnnpy.cli.export import export
from armnnpy.cli.inspect import inspect
from armnnpy.cli.report import report
from armnnpy.cli.run import run
from armnnpy.cli.support import backends, operators
from armnnpy.utils.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command(short_help="Run a model on files.")(run)
app.command(short_help="Show a model, and where each layer would run.")(inspect)
app.command(short_help="Time each backend, and recommend one.")(bench)
app.command(short_help="Find the first layer at which two engines differ.")(compare)
app.command("compile", short_help="Write a package, or fill CpuAcc's cache ahead of time.")(compile_model)
app.command(short_help="Write an object file and a C header, for programs with no Python.")(export)
app.command(short_help="Show a saved profile.")(report)
app.command(short_help="List the backends' devices, capabilities and options.")(backends)
app.command(short_help="List the operators that each backend runs.")(operators)


@app.command("exec", short_help="Run a Python program that was written for LiteRT or PyArmNN.")
def _exec() -> None:
    """Only listed here. `main` hands the real command to `armnnpy.cli.execute`."""
    raise typer.BadParameter("exec must be the first argument")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"armnnpy {__version__}")
        raise typer.Exit


@app.callback()
def armnnpy_command(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Runs .tflite and .onnx models, and explains what ran where."""
