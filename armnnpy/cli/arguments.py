"""The arguments that several commands share."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from armnnpy.errors import InvalidArgumentError

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A .tflite or .onnx file.", show_default=False)]
OneSample = Annotated[
    list[Path] | None,
    Argument(metavar="INPUT", help="The files for one run. Default: random values.", show_default=False),
]
Backends = Annotated[
    list[str] | None,
    Option("--compute", "-c", metavar="BACKEND,...", help="Backends in order of preference. Default: CpuAcc,CpuRef."),
]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="CpuAcc's threads. Default: the usable cores.")]
FastMath = Annotated[bool, Option("--fast-math", help="Let backends trade float accuracy for speed.")]
Shapes = Annotated[
    list[str] | None, Option("--input-shape", "-s", metavar="NAME=1,224,224,3", help="Another shape for an input.")
]
BackendOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="BACKEND.NAME=VALUE", help="A backend's own option. `armnnpy backends` lists them."),
]
Carry = Annotated[bool, Option("--carry", help="Keep outputs that feed inputs of the same name as state.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead.")]


def backend_list(given: list[str] | None) -> list[str] | None:
    return [name for names in given for name in names.split(",")] if given else None


def load_options(fast_math: bool, shapes: list[str] | None, own: list[str] | None) -> dict[str, Any]:
    """Keywords for `armnnpy.load`."""
    return {"fast_math": fast_math, "input_shapes": _input_shapes(shapes), "backend_options": backend_options(own)}


def backend_options(given: list[str] | None) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {}
    for text in given or ():
        if not (match := re.fullmatch(r"([^.=]+)\.([^=]+)=(.*)", text)):
            raise InvalidArgumentError(f"--option takes BACKEND.NAME=VALUE, such as GpuAcc.device=0, not {text!r}.")
        try:
            value = json.loads(match[3].lower() if match[3] in ("True", "False") else match[3])
        except ValueError:
            value = match[3]
        options.setdefault(match[1], {})[match[2]] = value
    return options


def numbers(text: str | None, flag: str, kind: type = float) -> list[Any] | None:
    try:
        return None if text is None else [kind(word) for word in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InvalidArgumentError(f"{flag} takes {wanted} with commas between them, not {text!r}.") from None


def check_targets(targets: Iterable[Path | None], sources: Iterable[Path | None]) -> None:
    """Refuses, before the work is done, a result that could not be written or would replace another file in use."""
    used = {os.path.realpath(path) for path in sources if path}
    for target in filter(None, targets):
        if os.path.isdir(target):
            raise InvalidArgumentError(f"Cannot write {target}: it is a folder. Name a file.")
        if not os.path.isdir(target.parent):
            raise InvalidArgumentError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
        if os.path.realpath(target) in used:
            raise InvalidArgumentError(f"Cannot write {target}: this command also uses that file. Name another.")
        used.add(os.path.realpath(target))


def _input_shapes(given: list[str] | None) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in given or ():
        if not (match := re.fullmatch(r"(.+)=([0-9]+(?:[,x][0-9]+)*)", text)):
            raise InvalidArgumentError(f"--input-shape takes NAME=SIZES, such as image=2,224,224,3, not {text!r}.")
        shapes[match[1]] = tuple(map(int, re.split("[,x]", match[2])))
    return shapes
