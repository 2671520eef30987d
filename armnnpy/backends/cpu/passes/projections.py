"""Joins dynamic-range products of one input, such as a transformer's queries, keys and values."""

from armnnpy.backends.cpu.workloads.dynamic_range import Projections
from armnnpy.compiler.ir.expr import loads_in
from armnnpy.compiler.ir.kernels import DynamicRangeProduct
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.fusion import touches_state, with_kernels
from armnnpy.network import Tensor


def join_projections(layers: list[LoweredLayer]) -> list[LoweredLayer]:
    """Moves each product up to the first one of the same input, if all that its epilogue reads is ready there."""
    places: list[list[LoweredLayer]] = []
    latest: dict[object, int] = {}
    """The place of the products of each input and kind of weights."""
    written: dict[Tensor, int] = {}
    for layer in layers:
        product, place = layer.kernels[0], len(places)
        if len(layer.kernels) == 1 and type(product) is DynamicRangeProduct and not touches_state(layer):
            key = product.source, product.asymmetric, product.weights.bits, product.weights.blocks
            if key in latest and _can_join(product, latest[key], places, written):
                place = latest[key]
            latest[key] = place
        if place == len(places):
            places.append([])
        places[place].append(layer)
        for tensor in layer.outputs:
            written[tensor] = max(place, written.get(tensor, place))
    return [own[0] if len(own) == 1 else _joined(own) for own in places]


def _can_join(
    product: DynamicRangeProduct, place: int, places: list[list[LoweredLayer]], written: dict[Tensor, int]
) -> bool:
    results = {layer.kernels[0].output for layer in places[place]}

    def is_ready(view: View, is_gathered: bool) -> bool:
        last = written.get(view.tensor, -1)
        return last < place or (last == place and view in results and not is_gathered)

    reads = [(product.source, True), *((node.view, bool(node.args)) for node in loads_in([product.epilogue]))]
    return all(is_ready(*read) for read in reads)


def _joined(layers: list[LoweredLayer]) -> LoweredLayer:
    products = tuple(each for layer in layers for each in layer.kernels if isinstance(each, DynamicRangeProduct))
    outputs = dict.fromkeys(tensor for layer in layers for tensor in layer.outputs)
    joined = with_kernels(layers[0], [Projections.of(*products)], [*outputs])
    for layer in layers[1:]:
        joined.inputs += [tensor for tensor in layer.operands if tensor.is_constant]
        joined.absorb(layer)
    return joined
