"""Recognizes means, variances and norms in the chains of float layers that exporters write for them.

Exporters spell one statistic in many ways. Each method here knows the spellings of one idea, in terms of the others.
"""

import itertools
import math
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from armnnpy.layers import (
    ActivationDescriptor,
    BinaryOperation,
    Clamp,
    ComparisonOperation,
    MeanDescriptor,
    ReduceDescriptor,
    ReduceOperation,
    SelectDescriptor,
    UnaryOperation,
)
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.reduction import reduced_count, reduced_shape
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.tensor import Shape

ADD, SUB, MUL, DIV = BinaryOperation.ADD, BinaryOperation.SUB, BinaryOperation.MUL, BinaryOperation.DIV
_DEEPEST_PRODUCT = 3


class Statistic(NamedTuple):
    """A statistic of `x` over `axes`, such as a mean. It may be stored in any shape."""

    x: Tensor
    axes: Shape

    @property
    def terms(self) -> int:
        return reduced_count(self.x.shape, self.axes)

    def lines_up(self, tensor: Tensor) -> bool:
        """Whether broadcasting this tensor over `x` gives each element the value of its own group."""
        padding = (1,) * (self.x.info.rank - tensor.info.rank)
        return padding + tensor.shape == reduced_shape(self.x.shape, self.axes, True)


class Norm(NamedTuple):
    """The fields and inputs of a LayerNormalization."""

    x: Tensor
    axes: Shape
    epsilon: float
    center: bool
    gamma: Tensor | None = None
    beta: Tensor | None = None


class Factor(NamedTuple):
    tensor: Tensor
    divides: bool = False


class Chains:
    """Matches patterns that end in a tensor. Each method gives None if the tensor is not its pattern.

    A fused activation ends a chain, except that of `unclamped`, which the caller applies itself.
    """

    def __init__(self, graph: Graph, unclamped: Layer | None = None) -> None:
        self._graph, self._unclamped = graph, unclamped

    def mean(self, tensor: Tensor) -> Statistic | None:
        """MEAN, or a sum scaled by its count."""
        tensor = self._unshaped(tensor)
        layer = self._producer(tensor)
        if layer and isinstance(layer.descriptor, MeanDescriptor):
            return _statistic_of(layer, layer.descriptor.axis)
        scaled = [(a, scalar_of(b), False) for a, b in self._either_way(tensor, MUL)]
        scaled += [(a, scalar_of(b), True) for a, b in self._in_order(tensor, DIV)]
        for total, number, divides in scaled:
            found = self._reduction(total, ReduceOperation.SUM)
            if found and math.isclose(number, found.terms if divides else 1 / found.terms, rel_tol=2e-7):
                return found
        return None

    def variance(self, tensor: Tensor) -> Statistic | None:
        """`mean((x - mean(x))^2)`, or `mean(x^2) - mean(x)^2`."""
        if outer := self.mean(tensor):
            if base := self._squared(outer.x):
                pairs = self._either_way(base, SUB)
            else:
                pairs = self._either_way(outer.x, BinaryOperation.SQUARED_DIFFERENCE)
            return next((Statistic(x, outer.axes) for x, mean in pairs if self._is_mean(mean, x, outer.axes)), None)
        for squares, square in self._unrectified_difference(self._unshaped(tensor)):
            found, mean = self._mean_square(squares), self._squared(self._unshaped(square))
            if found and mean and self.mean(mean) == found and squares.info.size == tensor.info.size:
                return found
        return None

    def std(self, tensor: Tensor) -> Statistic | None:
        inner = self._root(tensor)
        return self.variance(inner) if inner else None

    def euclidean_norm(self, tensor: Tensor) -> Statistic | None:
        inner = self._root(tensor)
        return self._of_squares(self._reduction(inner, ReduceOperation.SUM)) if inner else None

    def logsumexp(self, tensor: Tensor) -> Statistic | None:
        """`log(sum(exp(x - peak))) + peak`, or the same with no peak."""
        for logarithm, peak in self._either_way(tensor, ADD):
            if shifted := self._log_sum_exp(logarithm):
                for x, shift in self._in_order(shifted.x, SUB):
                    found = Statistic(x, shifted.axes)
                    if found.lines_up(shift) and self._peak(shift) == self._peak(peak) == found:
                        return found
        return self._log_sum_exp(tensor)

    def norm(self, tensor: Tensor) -> Norm | None:
        """Layer norm or RMS norm, with any constant scale and offset."""
        for product, offset in self._either_way(tensor, ADD):
            norm = self._scaled_norm(product) if offset.is_constant else None
            if norm:
                return norm._replace(beta=offset)
            if norm := self._distributed_norm(product, offset) or self._flat_norm(product, offset):
                return norm
        return self._scaled_norm(tensor)

    def _scaled_norm(self, tensor: Tensor) -> Norm | None:
        """`(x - mean) * gain`, or for RMS norm `x * gain`, or a flat norm times gamma."""
        for standard, gamma in self._either_way(tensor, MUL):
            sums = self._either_way(standard, ADD) if self._graph.private_producer(standard) else []
            if gamma.is_constant and (norm := next(filter(None, itertools.starmap(self._flat_norm, sums)), None)):
                return norm._replace(gamma=gamma)
        for value, norm in self._gains(tensor):
            if not norm.center and value is norm.x:
                return norm
            deviations = self._in_order(value, SUB) if norm.center else ()
            if any(x is norm.x and self._is_mean(mean, x, norm.axes) for x, mean in deviations):
                return norm
        return None

    def _distributed_norm(self, product: Tensor, offset: Tensor) -> Norm | None:
        """`x * gain + (beta - mean * gain)`, as Keras writes it."""
        shifts = [(beta, shift) for beta, shift in self._in_order(offset, SUB) if beta.is_constant]
        for x, norm in self._gains(product):
            if not norm.center or x is not norm.x:
                continue
            for beta, shift in shifts:
                if any(same == norm and self._is_mean(mean, x, norm.axes) for mean, same in self._gains(shift)):
                    return norm._replace(beta=beta)
            for negated, same in self._gains(offset):
                mean = self._argument(negated, UnaryOperation.NEG)
                if same == norm and mean and self._is_mean(mean, x, norm.axes):
                    return norm
        return None

    def _flat_norm(self, product: Tensor, offset: Tensor) -> Norm | None:
        """`x * gain + (0 - mean * gain)` with the statistics in a shape of their own, as PyTorch's converter has it."""
        shifts = [shift for zero, shift in self._in_order(self._unshaped(offset), SUB) if scalar_of(zero) == 0]
        for (x, gain), shift in itertools.product(self._either_way(product, MUL), shifts):
            norm = self._inverse_spread(Factor(gain))
            if not norm or not norm.center or norm.x is not x or not Statistic(x, norm.axes).lines_up(offset):
                continue
            for same, mean in self._either_way(shift, MUL):
                is_same = self._unshaped(same) is self._unshaped(gain)
                if is_same and same.shape == mean.shape and self.mean(mean) == (x, norm.axes):
                    return norm
        return None

    def _gains(self, tensor: Tensor) -> Iterator[tuple[Tensor, Norm]]:
        """Each way to read the tensor as `value * gamma / sqrt(spread + epsilon)`, where gamma may be absent."""
        for factors in self._products(Factor(tensor), _DEEPEST_PRODUCT):
            varying = [factor for factor in factors if not factor.tensor.is_constant]
            gammas = [factor for factor in factors if factor.tensor.is_constant and scalar_of(factor.tensor) != 1]
            if len(varying) != 2 or len(gammas) > 1 or any(gamma.divides for gamma in gammas):
                continue
            for value, root in (varying, varying[::-1]):
                if not value.divides and (norm := self._inverse_spread(root)):
                    yield value.tensor, norm._replace(gamma=gammas[0].tensor if gammas else None)

    def _products(self, factor: Factor, depth: int) -> Iterator[list[Factor]]:
        """Each way to take a product apart, since any of its factors may itself be the `x` of a norm."""
        yield [factor]
        for operation in (MUL, DIV) if depth else ():
            for a, b in self._in_order(factor.tensor, operation):
                first, second = Factor(a, factor.divides), Factor(b, factor.divides != (operation is DIV))
                rights = list(self._products(second, depth - 1))
                yield from (left + right for left in self._products(first, depth - 1) for right in rights)

    def _inverse_spread(self, factor: Factor) -> Norm | None:
        """`1 / sqrt(spread + epsilon)`, where the spread is a variance or a mean square."""
        root = self._unshaped(factor.tensor)
        inner = self._root(root) if factor.divides else self._inverse_root(root)
        if inner is None:
            return None
        sums = [(a, scalar_of(b)) for a, b in self._either_way(self._unshaped(inner), ADD) if scalar_of(b) >= 0]
        spread, epsilon = sums[0] if sums else (inner, 0.0)
        variance = self.variance(spread)
        found = variance or self._mean_square(spread)
        return Norm(*found, epsilon, variance is not None) if found and found.lines_up(factor.tensor) else None

    def _is_mean(self, tensor: Tensor, x: Tensor, axes: Shape) -> bool:
        return self.mean(tensor) == (x, axes) and Statistic(x, axes).lines_up(tensor)

    def _mean_square(self, tensor: Tensor) -> Statistic | None:
        return self._of_squares(self.mean(tensor))

    def _of_squares(self, statistic: Statistic | None) -> Statistic | None:
        base = statistic and self._squared(statistic.x)
        return Statistic(base, statistic.axes) if statistic and base and base.shape == statistic.x.shape else None

    def _log_sum_exp(self, tensor: Tensor) -> Statistic | None:
        inner = self._argument(self._unshaped(tensor), UnaryOperation.LOG)
        total = inner and self._reduction(inner, ReduceOperation.SUM)
        x = total and self._argument(total.x, UnaryOperation.EXP)
        return Statistic(x, total.axes) if total and x else None

    def _peak(self, tensor: Tensor) -> Statistic | None:
        """The maximum, perhaps replaced by zero where it is not finite."""
        tensor = self._unshaped(tensor)
        layer = self._producer(tensor)
        if layer and isinstance(layer.descriptor, SelectDescriptor):
            condition, tensor, otherwise = layer.operands
            zeros = otherwise.data is not None and not otherwise.data.any()
            if not (zeros and self._tests_finite(condition, tensor) and tensor.shape == layer.outputs[0].shape):
                return None
        return self._reduction(tensor, ReduceOperation.MAX)

    def _tests_finite(self, condition: Tensor, x: Tensor) -> bool:
        """`x - x == 0` or `abs(x) < inf`."""
        for a, b in self._in_order(condition, ComparisonOperation.EQUAL):
            return scalar_of(b) == 0 and self._in_order(a, SUB) == [(x, x)]
        bounds = self._in_order(condition, ComparisonOperation.LESS)
        return any(scalar_of(b) == math.inf and self._argument(a, UnaryOperation.ABS) is x for a, b in bounds)

    def _unrectified_difference(self, tensor: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The sides of `a - b` or `max(a - b, 0)`. A variance is never negative, but its rounding can be."""
        tensor = next((a for a, b in self._either_way(tensor, BinaryOperation.MAXIMUM) if scalar_of(b) == 0), tensor)
        layer = self._producer(tensor)
        if layer and isinstance(layer.descriptor, ActivationDescriptor) and layer.descriptor.clamp == Clamp(0):
            tensor = layer.operands[0]
        return self._in_order(tensor, SUB, Clamp(0))

    def _reduction(self, tensor: Tensor, operation: ReduceOperation) -> Statistic | None:
        layer = self._producer(self._unshaped(tensor))
        if layer and isinstance(layer.descriptor, ReduceDescriptor) and layer.descriptor.operation is operation:
            return _statistic_of(layer, layer.descriptor.axis)
        return None

    def _squared(self, tensor: Tensor) -> Tensor | None:
        twice = next((a for a, b in self._in_order(tensor, MUL) if a is b), None)
        return twice or self._argument(tensor, UnaryOperation.SQUARE) or self._base(tensor, 2)

    def _root(self, tensor: Tensor) -> Tensor | None:
        return self._argument(tensor, UnaryOperation.SQRT) or self._base(tensor, 0.5)

    def _inverse_root(self, tensor: Tensor) -> Tensor | None:
        return self._argument(tensor, UnaryOperation.RSQRT) or self._base(tensor, -0.5)

    def _base(self, tensor: Tensor, exponent: float) -> Tensor | None:
        powers = self._in_order(tensor, BinaryOperation.POWER)
        return next((a for a, b in powers if scalar_of(b) == exponent and a.shape == tensor.shape), None)

    def _unshaped(self, tensor: Tensor) -> Tensor:
        while (layer := self._producer(tensor)) and isinstance(layer.descriptor, ReshapingDescriptor):
            tensor = layer.operands[0]
        return tensor

    def _argument(self, tensor: Tensor, operation: UnaryOperation) -> Tensor | None:
        return next(iter(self._operands(tensor, operation)), None)

    def _in_order(
        self, tensor: Tensor, operation: StrEnum, harmless: Clamp | None = None
    ) -> list[tuple[Tensor, Tensor]]:
        """The two operands, in a list that is empty if the tensor comes from something else."""
        operands = self._operands(tensor, operation, harmless)
        return [(operands[0], operands[1])] if operands else []

    def _either_way(self, tensor: Tensor, operation: BinaryOperation) -> list[tuple[Tensor, Tensor]]:
        return [pair for a, b in self._in_order(tensor, operation) for pair in ((a, b), (b, a))]

    def _operands(self, tensor: Tensor, operation: StrEnum, harmless: Clamp | None = None) -> list[Tensor]:
        layer = self._producer(tensor)
        if layer is None or getattr(layer.descriptor, "operation", None) is not operation:
            return []
        activation = getattr(layer.descriptor, "activation", None)
        return [] if activation and activation != harmless and layer is not self._unclamped else layer.operands

    def _producer(self, tensor: Tensor) -> Layer | None:
        """The layer that makes the tensor, if it has static shapes and works on floats."""
        layer = self._graph.producers.get(tensor)
        if layer is None or not layer.operands or is_dynamic(layer):
            return None
        values = layer.operands[-1].info
        return layer if values.dtype.kind == "f" and values.size else None


def _statistic_of(layer: Layer, axis: Shape | None) -> Statistic:
    x = layer.operands[0]
    return Statistic(x, normalize_axes(axis, x.info.rank))


def scalar_of(tensor: Tensor) -> float:
    """The value of a constant with one element. Anything else gives NaN, which equals nothing."""
    return float(tensor.data.item()) if tensor.data is not None and tensor.data.size == 1 else math.nan
