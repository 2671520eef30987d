"""`armnnpy backends` and `armnnpy operators`."""

from typing import Annotated

from typer import Argument, Option

from armnnpy import tools
from armnnpy.backends import Support
from armnnpy.backends.registry import backend_ids, canonical_id
from armnnpy.backends.support import BackendInfo, backend_info, is_layer_supported
from armnnpy.cli import arguments as shared
from armnnpy.cli.layer_query import LayerQuery
from armnnpy.cli.terminal import print_json, print_table, say
from armnnpy.errors import InvalidArgumentError
from armnnpy.options import Options


def backends(
    names: Annotated[list[str] | None, Argument(metavar="BACKEND", help="Only these.", show_default=False)] = None,
    layer: Annotated[
        str | None, Option(metavar="TYPE", help="Ask instead whether each would take this layer, such as Mean.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="TENSOR",
            help="The layer's next input: float32[1,8,8,4], int8[1,8]@SCALE,ZERO_POINT, or none to leave it out.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None, Option("--output", metavar="TENSOR", help="The layer's next output. Default: inferred.")
    ] = None,
    parameters: Annotated[
        list[str] | None, Option("--parameter", "-p", metavar="NAME=VALUE", help="A descriptor's field: axis=1,2.")
    ] = None,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """List each backend's devices, capabilities and options, and how to get an absent one."""
    options = Options(backend_options=shared.backend_options(option))
    ids = [canonical_id(name) for name in shared.backend_list(names) or backend_ids()]
    if layer is not None:
        query = LayerQuery.parse(layer, parameters or [], inputs or [], outputs)
        _print_answers({backend: is_layer_supported(backend, *query, options=options) for backend in ids}, as_json)
        return
    if inputs or outputs or parameters:
        raise InvalidArgumentError("--input, --output and --parameter describe a layer. Name its type with --layer.")
    infos = [backend_info(backend, options) for backend in ids]
    if as_json:
        print_json({info.id: info for info in infos})
        return
    for position, info in enumerate(infos):
        if position:
            say()
        say(f"{info.id}: {'available' if info.available else 'not available'}", "bold")
        for title, text in _facts(info):
            if text:
                say(f"  {title:<13}{text}")


def operators(
    as_json: shared.AsJson = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the page docs/operators.md.")] = False,
) -> None:
    """List the TFLite operators with the element types in which each backend runs them, and then the ONNX ones."""
    table = tools.operators()
    if as_json:
        print_json(table.as_dict())
    elif markdown:
        print(table.as_markdown(), end="")
    else:
        print_table(["operator", *table.backends], table.rows())
        if table.onnx:
            print(f"\nONNX operators\n\n{table.onnx_text()}")


def _print_answers(answers: dict[str, Support], as_json: bool) -> None:
    if as_json:
        print_json({name: {"supported": bool(answer), "reason": answer.reason} for name, answer in answers.items()})
        return
    for backend, answer in answers.items():
        say(f"{backend}: supported" if answer else f"{backend}: not supported: {answer.reason}")


def _facts(info: BackendInfo) -> list[tuple[str, str]]:
    facts = [("summary", info.summary), ("caveat", info.caveat), ("cause", info.cause), ("remedy", info.remedy)]
    for device in info.devices:
        details = ", ".join(f"{key}: {value}" for key, value in device.items() if key != "name")
        facts.append(("device", f"{device['name']} ({details})" if details else device["name"]))
    for title, wanted in (("capabilities", True), ("lacks", False)):
        facts.append((title, ", ".join(name for name, has in info.capabilities.items() if has == wanted)))
    for name, known in info.options.items():
        values = f"={'|'.join(map(str, known.choices))}" if known.choices else ""
        default = "" if known.default is None else f" The default is {known.default}."
        facts.append(("option", f"{name}{values}: {known.help.rstrip('.')}.{default}"))
    return facts
