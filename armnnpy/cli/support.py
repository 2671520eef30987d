"""`armnnpy backends` and `armnnpy operators`."""

from typing import Annotated

from typer import Argument, Option

from armnnpy import tools
from armnnpy.backends.registry import backend_ids
from armnnpy.backends.support import BackendInfo, backend_info
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_json, print_table, say
from armnnpy.options import Options


def backends(
    names: Annotated[list[str] | None, Argument(metavar="BACKEND", help="Only these.", show_default=False)] = None,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """List each backend's devices, capabilities and options, and how to get an absent one."""
    options = Options(backend_options=shared.backend_options(option))
    infos = [backend_info(name, options) for name in shared.backend_list(names) or backend_ids()]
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
    """List the TFLite operators, and the element types in which each backend runs them."""
    table = tools.operators()
    if as_json:
        print_json(table.as_dict())
    elif markdown:
        print(table.as_markdown(), end="")
    else:
        print_table(["operator", *table.backends], table.rows())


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
