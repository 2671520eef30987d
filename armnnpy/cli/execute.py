"""`armnnpy exec`. It parses its own arguments, since importing the other commands would delay every program."""

import argparse
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence

from armnnpy.compat import serve
from armnnpy.errors import ArmnnError, InvalidArgumentError
from armnnpy.utils.text import printable


def execute(arguments: Sequence[str]) -> None:
    """Runs the program as `python` would, so its exceptions, warnings and exit status are its own."""
    parser = _parser()
    given = parser.parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not command:
        parser.error("name a script, or a module after -m")
    try:
        _prepare(given, command[0])
    except ArmnnError as error:
        sys.exit(f"error: {printable(str(error))}")
    sys.argv = command
    if given.is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(command[0], run_name="__main__")


def _prepare(given: argparse.Namespace, program: str) -> None:
    own = None
    if given.option:
        from armnnpy.cli.arguments import backend_options

        own = backend_options(given.option)
    if given.profile and os.path.realpath(given.profile) == os.path.realpath(program):
        raise InvalidArgumentError(f"Cannot write {given.profile}: it is the program. Name another file.")
    backends = ",".join(given.compute) if given.compute else None
    serve(backends, threads=given.threads, fast_math=given.fast_math, backend_options=own, profile=given.profile)
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if given.is_module else os.path.dirname(os.path.realpath(program))
    if not given.is_module and not os.access(program, os.R_OK):
        raise InvalidArgumentError(f"Cannot read {program}. Give the path of a Python script, or -m and a module.")
    package = program.partition(".")[0]
    if given.is_module and not (package and importlib.util.find_spec(package)):
        raise InvalidArgumentError(f"There is no module {program}. Install it in the same environment as armnnpy.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "armnnpy exec",
        "%(prog)s [OPTIONS] SCRIPT [ARG ...]\n       %(prog)s [OPTIONS] -m MODULE [ARG ...]",
        "Run a Python program, with its LiteRT and PyArmNN imports served by armnnpy. Options replace its own choices.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-m", dest="is_module", action="store_true", help="Run a module, as python -m does.")
    add("-c", "--compute", action="append", metavar="BACKEND,...", help="Backends in order of preference.")
    add("--threads", type=int, metavar="N", help="CpuAcc's threads.")
    add("--fast-math", action="store_true", help="Let backends trade float accuracy for speed.")
    add("--option", action="append", metavar="BACKEND.NAME=VALUE", help="A backend's own option.")
    add("--profile", metavar="FILE.json", help="Save a profile of each model at exit, which `armnnpy report` shows.")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser
