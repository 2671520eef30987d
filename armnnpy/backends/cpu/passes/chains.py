"""Joins sliding kernels into chains, in which each reads only the one before it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from armnnpy.backends.cpu.codegen.bands import Chain
from armnnpy.backends.cpu.codegen.costs import best_strategy
from armnnpy.backends.cpu.codegen.stage import Stage
from armnnpy.backends.cpu.targets import Target
from armnnpy.backends.cpu.workloads.sliding import has_open_extent, one_image, stage_for, stages_for
from armnnpy.compiler.ir.expr import views_in
from armnnpy.compiler.ir.kernels import Sliding
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.fusion import touches_state
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Tensor

_LONGEST = 6


def form_chains(
    layers: list[LoweredLayer], needed: Collection[Tensor], target: Target, threads: int
) -> list[LoweredLayer]:
    """Joins layers into the chains that the cost model finds fastest. A chain runs in its last layer's place."""
    consumers = Dataflow(layers).consumers
    writers = Counter(view.tensor for layer in layers for kernel in layer.kernels for view in kernel.targets)
    paths: list[list[LoweredLayer]] = []
    open_ends: dict[View, list[LoweredLayer]] = {}
    for layer in layers:
        kernel = layer.kernels[0]
        if (
            len(layer.kernels) != 1
            or not isinstance(kernel, Sliding)
            or getattr(kernel, "groups", 1) > 1
            or touches_state(layer)
            or has_open_extent(kernel)
        ):
            continue
        reads_once = all(view.tensor is not kernel.source.tensor for view in views_in([kernel.epilogue]))
        path = open_ends.pop(kernel.source, None) if reads_once else None
        if path is None:
            paths.append(path := [])
        path.append(layer)
        result = kernel.output.tensor
        if (
            kernel.output.is_whole
            and len(consumers[result]) == writers[result] == 1
            and result not in needed
            and result.dtype != "float16"
        ):
            open_ends[kernel.output] = path
    replacements: dict[LoweredLayer, list[LoweredLayer]] = {}
    for path in paths:
        for piece in _fastest_cuts(path, target, threads):
            if len(piece) > 1:
                replacements |= {layer: [] for layer in piece} | {piece[-1]: [_joined(piece)]}
    return [new for layer in layers for new in replacements.get(layer, [layer])]


def _fastest_cuts(path: list[LoweredLayer], target: Target, threads: int) -> list[list[LoweredLayer]]:
    if len(path) == 1:
        return [path]
    kernels = [one_image(kernel) for layer in path for kernel in layer.kernels if isinstance(kernel, Sliding)]
    stages = [stage_for(kernel, target) for kernel in kernels]
    built = {id(kernel): stage for kernel, stage in zip(kernels, stages)}

    def build_once(kernel: Sliding, target: Target) -> Stage:
        return built.get(id(kernel)) or stage_for(kernel, target)

    best: list[tuple[float, int]] = [(0.0, 0)]
    for end in range(1, len(path) + 1):
        pieces = {start: stages[start:end] for start in range(max(end - _LONGEST, 0), end - 1)}
        pieces[end - 1] = stages_for(kernels[end - 1 : end], target, build_once)
        best.append(
            min(
                (best[start][0] + best_strategy(piece, target, threads).cycles, start)
                for start, piece in pieces.items()
            )
        )
    cuts, end = [], len(path)
    while end:
        cuts.append(path[best[end][1] : end])
        end = best[end][1]
    return cuts


def _joined(layers: list[LoweredLayer]) -> LoweredLayer:
    kernels = tuple(kernel for layer in layers for kernel in layer.kernels if isinstance(kernel, Sliding))
    inner = {kernel.output.tensor for kernel in kernels[:-1]}
    inputs = dict.fromkeys(tensor for layer in layers for tensor in layer.operands if tensor not in inner)
    chain = Chain(kernels[-1].output, kernels[-1].epilogue, kernels)
    joined = replace(layers[0], inputs=list(inputs), outputs=layers[-1].outputs, kernels=[chain])
    for layer in layers[1:]:
        joined.absorb(layer)
    return joined
