"""Moving the step before a product with narrow weights into that product, where it has only a few rows.

Each of the product's work groups reads the whole rows anyway, and computing them is quicker than waiting for them.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from armnnpy.backends.cl.codegen.dynamic_range import FEW_ROWS, ProductWithPrologue
from armnnpy.compiler.ir.expr import Type, accumulator, load, nodes, substitute, views_in
from armnnpy.compiler.ir.kernels import DynamicRangeProduct, Fold, Kernel, Reduce
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.fusion import touches_state, with_kernels
from armnnpy.compiler.passes.requantize import has_channel_arrays
from armnnpy.network import Tensor
from armnnpy.sizes import upper_bound


def fuse_prologues(
    layers: Sequence[LoweredLayer], needed: Collection[Tensor], accepts: Callable[[Kernel], bool]
) -> list[LoweredLayer]:
    """An RMS norm joins the products that read it. So does the gating of one product's result by another's."""
    current: list[LoweredLayer | None] = list(layers)
    gated = _gated_products(layers)
    users: dict[Tensor, list[int]] = {}
    for step, layer in enumerate(layers):
        for tensor in dict.fromkeys((*layer.operands, *layer.outputs)):
            users.setdefault(tensor, []).append(step)
    for step in range(len(layers)):
        producer = current[step]
        if producer is None or len(producer.kernels) != 1 or touches_state(producer):
            continue
        kernel = producer.kernels[0]
        first, *later = users.get(kernel.output.tensor, [-1])
        readers = {at: reader for at in later if (reader := current[at]) and _only_multiplies(reader, kernel.output)}
        if first != step or not later or len(readers) < len(later) or kernel.output.tensor in needed:
            continue
        fused = {at: _with_prologue(reader.kernels[0], kernel, step in gated) for at, reader in readers.items()}
        if not all(each and accepts(each) for each in fused.values()):
            continue
        for at, reader in readers.items():
            current[at] = reader = with_kernels(reader, list(filter(None, [fused[at]])), reader.outputs)
            if at == later[0] and isinstance(kernel, Reduce):
                reader.absorb(producer)
        plain = dataclasses.replace(kernel, epilogue=accumulator(Type.FLOAT))
        current[step] = None if isinstance(kernel, Reduce) else with_kernels(producer, [plain], producer.outputs)
    return [layer for layer in current if layer]


def _only_multiplies(layer: LoweredLayer, rows: View) -> bool:
    """Whether the layer is a product of these few rows, all of them float32, and has no other use for them."""
    product = layer.kernels[0]
    if len(layer.kernels) > 1 or type(product) is not DynamicRangeProduct or product.source.tensor is not rows.tensor:
        return False
    is_whole = product.source.is_whole and rows.is_whole and rows.shape[-1:] == product.source.shape[-1:]
    is_few = upper_bound(product.source.shape[0]) <= FEW_ROWS
    is_read_again = any(view.tensor is rows.tensor for view in views_in([product.epilogue]))
    return is_whole and is_few and rows.dtype == "float32" and not is_read_again


def _with_prologue(product: Kernel, producer: Kernel, is_gated: bool) -> ProductWithPrologue | None:
    assert isinstance(product, DynamicRangeProduct)
    shape, term = product.source.shape, None
    if any(map(has_channel_arrays, nodes([producer.epilogue]))):
        return None
    if isinstance(producer, Reduce):
        is_by_row = producer.keeps_shape and producer.axes == (len(producer.shape) - 1,)
        is_one_sum = [(stage.fold, stage.type) for stage in producer.stages] == [(Fold.SUM, Type.FLOAT)]
        if not (is_by_row and is_one_sum and all(view.try_reshape(shape) for view in producer.sources)):
            return None
        producer = producer.with_views(lambda view: view.reshape(shape))
        term, value = producer.stages[0].term, producer.epilogue
    elif is_gated:  # without its gate, it runs side by side with the product that makes the gate
        value = substitute(producer.epilogue, accumulator(Type.FLOAT), load(product.source))
    else:
        return None
    fields = {field.name: getattr(product, field.name) for field in dataclasses.fields(product)}
    return ProductWithPrologue(**fields, value=value, term=term)


def _gated_products(layers: Sequence[LoweredLayer]) -> set[int]:
    """The steps of the products whose epilogues wait for another product of the same rows."""
    sources: dict[Tensor, View] = {}
    gated = set()
    for step, layer in enumerate(layers):
        if isinstance(product := layer.kernels[-1], DynamicRangeProduct):
            if any(sources.get(view.tensor) == product.source for view in views_in([product.epilogue])):
                gated.add(step)
            sources[product.output.tensor] = product.source
    return gated
