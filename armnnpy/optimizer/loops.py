"""Keeping a loop's shapes static when it collects its results in a tensor.

TensorFlow exports `items[i] = item` as `concat(items[:i], item, items[i + 1:])`. The two slices have sizes that
depend on `i`, which would leave everything after them to CpuRef. This runs while shapes are inferred.
"""

from collections.abc import Mapping

from armnnpy.descriptor import LateDescriptor
from armnnpy.layers import BinaryOperation, ConcatDescriptor, ElementwiseBinaryDescriptor, SliceDescriptor
from armnnpy.layers.control import SetItemDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.network import Layer, Tensor

Producers = Mapping[Tensor, Layer]


def as_set_item(layer: Layer, producers: Producers) -> Layer | None:
    """A SetItem layer to replace `concat(items[:i], item, items[i + 1:])`, or None for any other layer."""
    if layer.descriptor != ConcatDescriptor(0) or len(layer.operands) != 3:
        return None
    head, item, tail = layer.operands
    before, after = _late_slice(head, "size", producers), _late_slice(tail, "begin", producers)
    if before is None or after is None or before[0] is not after[0]:
        return None
    items, index = before
    following = producers.get(after[1])
    alike = len({tensor.info.quantization for tensor in (items, item, head, tail, *layer.outputs)}) == 1
    if not (alike and items.info.is_static and item.shape == (1, *items.shape[1:]) and item.dtype == items.dtype):
        return None
    if following is None or following.descriptor != ElementwiseBinaryDescriptor(BinaryOperation.ADD):
        return None
    others = [tensor for tensor in following.operands if _unshaped(tensor, producers) is not index]
    if len(others) != 1 or not _is_all(others[0], 1):
        return None
    return Layer(SetItemDescriptor(), [items, index, item], layer.outputs, layer.name, layer.guid)


def _late_slice(tensor: Tensor, field: str, producers: Producers) -> tuple[Tensor, Tensor] | None:
    """For a slice of the first axis alone whose `field` is computed: the sliced tensor and that scalar."""
    layer = producers.get(tensor)
    if layer is None or not isinstance(layer.descriptor, LateDescriptor) or layer.descriptor.fields != (field,):
        return None
    template = layer.descriptor.template
    source, numbers = layer.operands[0], layer.operands[-1]
    joined, rank = producers.get(numbers), source.info.rank
    if not isinstance(template, SliceDescriptor) or numbers.shape != (rank,):
        return None
    first, rest = numbers, []
    if joined is not None and isinstance(joined.descriptor, ConcatDescriptor):
        first, *rest = joined.operands
    if field == "size":
        cuts_nothing_else = template.begin == (0,) * rank and all(_is_all(part, -1) for part in rest)
    else:
        cuts_nothing_else = template.size == (-1,) * rank and all(_is_all(part, 0) for part in rest)
    if not cuts_nothing_else or first.info.size != 1:
        return None
    return source, _unshaped(first, producers)


def _unshaped(tensor: Tensor, producers: Producers) -> Tensor:
    while tensor in producers and isinstance(producers[tensor].descriptor, ReshapingDescriptor):
        tensor = producers[tensor].operands[0]
    return tensor


def _is_all(tensor: Tensor, value: int) -> bool:
    return tensor.data is not None and not tensor.info.is_quantized and bool((tensor.data == value).all())
