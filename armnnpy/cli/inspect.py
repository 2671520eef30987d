"""`armnnpy inspect`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_result, print_table, say
from armnnpy.runtime import Binding
from armnnpy.tensor import type_name
from armnnpy.utils.files import write_text
from armnnpy.utils.text import size


def inspect(
    model: shared.ModelPath,
    compute: shared.Backends = None,
    dot: Annotated[Path | None, Option(metavar="FILE.dot", help="Save the graph for Graphviz.")] = None,
    tensors: Annotated[bool, Option("--tensors", help="List the names of the tensors that layers compute.")] = False,
    input_shape: shared.Shapes = None,
    fast_math: shared.FastMath = False,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show a model's inputs, outputs and cost, where each layer would run, and why other backends declined it."""
    shared.check_targets([dot], [model])
    found = tools.inspect(model, shared.backend_list(compute), **shared.load_options(fast_math, input_shape, option))
    if dot:
        write_text(dot, found.as_dot())
    if as_json:
        print_result(found.as_dict())
        return
    if tensors:
        main = [layer for layer in found.layers if not layer.network]
        named = [[layer.layer, *pair] for layer in main for pair in zip(layer.outputs, layer.tensors)]
        print_table(["Layer", "Output", "Name"], named)
        return
    for text in filter(None, (found.metadata.name, found.metadata.description)):
        say(" ".join(text.split()))
    groups = [("input", found.inputs), ("output", found.outputs)]
    rows = [_binding_row(role, binding.name, binding) for role, bindings in groups for binding in bindings]
    for key, roles in found.signatures.items():
        rows += [_binding_row(f"{key} {role[:-1]}", *pair) for role, named in roles.items() for pair in named.items()]
    print_table(["Role", "Name", "Tensor", "Quantization"], rows)
    for network in dict.fromkeys(layer.network for layer in found.layers):
        say(f"In {network}:" if network else "")
        layers = [_layer_row(layer) for layer in found.layers if layer.network == network]
        print_table(["Layer", "Type", "Output", ">Multiply-adds", "Backend", "Notes"], layers)
    counts = Counter(layer.backend for layer in found.layers)
    say()
    say(f"Layers: {', '.join(f'{count} on {backend}' for backend, count in counts.items()) or 'none'}")
    say(f"Multiply-adds: {found.multiply_adds:,}")
    say(f"Memory: {size(found.weight_bytes)} of weights, {size(found.activation_bytes)} of activations")
    for axis, reason in found.planned_per_size.items():
        say(f"Each new size of {axis} is planned and compiled. The cause: {reason}.")


def _binding_row(role: str, name: str, binding: Binding) -> list[object]:
    sizes = [f"{n} or any" if axis in binding.dynamic_axes else str(n) for axis, n in enumerate(binding.shape)]
    return [role, name, f"{type_name(binding.dtype)}[{','.join(sizes)}]", binding.quantization or ""]


def _layer_row(layer: tools.LayerReport) -> list[object]:
    notes = [f"fused into {layer.fused_into}"] if layer.fused_into else []
    notes += [f"{backend} declined: {reason}" for backend, reason in layer.declined.items()]
    count = f"{layer.multiply_adds:,}" if layer.multiply_adds else ""
    return [layer.layer, layer.type, ", ".join(layer.outputs), count, layer.backend, "; ".join(notes)]
