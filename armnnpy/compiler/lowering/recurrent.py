"""RNN and SVDF, and what they share with the LSTMs. The input meets its weights once, before the steps."""

from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from armnnpy.compiler.ir.arithmetic import rescale_by, stored
from armnnpy.compiler.ir.control import Carry, For, Point, new_counter
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, const, load
from armnnpy.compiler.ir.kernels import Fold, Kernel, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy
from armnnpy.compiler.lowering.hybrid import DynamicallyQuantized, quantize_by_range
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.products import Filters, Finish, pointwise
from armnnpy.layers import CellActivation, RnnDescriptor, SvdfDescriptor
from armnnpy.layers.recurrent import SequenceDescriptor
from armnnpy.network import Tensor
from armnnpy.quantization.multipliers import scale_ratio
from armnnpy.tensor import Array, Shape, TensorInfo


class Matrix:
    """Constant [out, in] weights, stacked, that multiply [1, 1, rows, in] views."""

    def __init__(
        self,
        source: TensorInfo,
        weights: Sequence[Tensor],
        biases: Sequence[Tensor | None] = (),
        asymmetric: bool = False,
    ) -> None:
        need(len({tensor.dtype for tensor in weights}) == 1, "its gates' weights must have one type")
        stacked, present = np.concatenate(list(map(constant, weights))), [bias for bias in biases if bias]
        self._hybrid, self._asymmetric = source.dtype.kind == "f" and stacked.dtype.kind != "f", asymmetric
        scales = np.concatenate([np.broadcast_to(tensor.info.scale, tensor.shape[0]) for tensor in weights])
        values = real if source.dtype.kind == "f" else constant
        bias = np.concatenate(list(map(values, present))) if present else None
        self._filters = Filters(stacked[:, None, None], bias, scales if self._hybrid else None, source.zero_point)

    def kernels(self, output: View, source: View, finish: Finish = lambda total: total) -> Iterator[Kernel]:
        prepared: View | DynamicallyQuantized = source
        if self._hybrid:
            prepared = yield from quantize_by_range(source, (3,), self._asymmetric)
        yield from self._filters.kernels(output, prepared, pointwise(source.shape[1:3]), finish)


class Timeline:
    """Views of tensors that have the input's batch and times."""

    def __init__(self, descriptor: SequenceDescriptor, x: Tensor) -> None:
        self._leading, self._axis = descriptor.sequence_shape(x.info)[:2], descriptor.time_axis(x.info)
        self.batch, self.steps, self._reverse = descriptor.batch(x.info), self._leading[self._axis], descriptor.reverse

    def temporary(self, width: int, dtype: str) -> Tensor:
        return View.temporary((*self._leading, width), dtype).tensor

    def in_order(self, tensor: Tensor) -> View:
        """The tensor as [step, 1, 1, batch, width], with its times in the order in which they run."""
        view = View.of(tensor, (*self._leading, tensor.shape[-1])).transpose((self._axis, 1 - self._axis, 2))
        view = view.slice(0, self.steps - 1, self.steps, -1) if self._reverse else view
        step, sequence, element = view.strides
        return View(tensor, (self.steps, 1, 1, *view.shape[1:]), (step, 0, 0, sequence, element), view.offset)

    def at(self, tensor: Tensor, step: int) -> View:
        view = self.in_order(tensor).slice(0, step, 1)
        return view.reshape(view.shape[1:])

    def later_steps(
        self, step: Callable[..., Iterator[Kernel]], carry: Carry, *walked: tuple[Tensor, int]
    ) -> Iterator[Kernel]:
        """A loop over every step but the first. `step` gets a view of each walked tensor, so many steps back."""
        if self.steps > 1:
            counter, count = new_counter(), self.steps - 1
            points = [Point.at(self.in_order(tensor).slice(0, 1 - back, count), counter) for tensor, back in walked]
            body = *points, *step(*(point.output for point in points))
            yield For(counter, const(0, Type.LONG), (body,), count, (carry,))

    def state(self, tensor: Tensor) -> View:
        return View.of(tensor, (1, 1, self.batch, tensor.info.size // self.batch))


@lowers(RnnDescriptor)
def rnn(
    descriptor: RnnDescriptor,
    outputs: list[Tensor],
    x: Tensor,
    hidden: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor,
    auxiliary_input: Tensor | None = None,
    auxiliary_weights: Tensor | None = None,
) -> Iterator[Kernel]:
    timeline, asymmetric = Timeline(descriptor, x), descriptor.asymmetric_inputs
    given, previous = timeline.temporary(bias.info.size, "float32"), timeline.state(hidden)
    yield from Matrix(x.info, [weights], [bias], asymmetric).kernels(rows(given), rows(x))
    given = yield from plus_auxiliary(given, auxiliary_input, [auxiliary_weights], asymmetric)
    matrix = Matrix(hidden.info, [recurrent], (), asymmetric)

    def step(start: View, result: View, old: View, new: View) -> Iterator[Kernel]:
        yield from matrix.kernels(new, old, lambda total: activate(load(start) + total, descriptor.activation))
        yield copy(result, new)

    state = Carry(timeline.state(outputs[1]), View.temporary(previous.shape, "float32"))
    yield from step(timeline.at(given, 0), timeline.at(outputs[0], 0), previous, state.current)
    yield from timeline.later_steps(lambda a, b: step(a, b, *state), state, (given, 0), (outputs[0], 0))


@lowers(SvdfDescriptor)
def svdf(
    descriptor: SvdfDescriptor,
    outputs: list[Tensor],
    x: Tensor,
    memory: Tensor,
    features: Tensor,
    times: Tensor,
    bias: Tensor | None = None,
) -> Iterator[Kernel]:
    (batch, units), (filters, length), floats = outputs[0].shape, times.shape, x.dtype.kind == "f"
    old, new = (View.of(tensor, (batch, filters, length)) for tensor in (memory, outputs[1]))
    latest, state, result = View.temporary((1, 1, batch, filters), memory.dtype), memory.info, outputs[0].info
    ratio = scale_ratio(x.info.scale, features.info.scale, state.scale)
    matrix = Matrix(x.info, [features], (), descriptor.asymmetric_inputs)
    yield from matrix.kernels(latest, rows(x), lambda sums: sums if floats else stored(rescale_by(sums, ratio), state))
    yield copy(new.slice(2, 0, length - 1), old.slice(2, 1, length - 1))
    yield copy(new.slice(2, length - 1, 1), latest.reshape((batch, filters, 1)))
    shape = batch, units, descriptor.rank * length
    factors = View.constant(real(times) if floats else constant(times)).reshape(shape[1:])
    term = (load(new.reshape(shape)) - state.zero_point) * load(factors.broadcast(shape))
    total = accumulator(term.type)
    total = total + load(View.of(bias, (units, 1)).broadcast((batch, units, 1))) if bias else total
    if floats:
        total = activate(total, descriptor.activation)
    else:
        total = stored(rescale_by(total, scale_ratio(state.scale, times.info.scale, result.scale)), result)
    yield Reduce(View.of(outputs[0], (batch, units, 1)), total, shape, (2,), (Stage(Fold.SUM, term),))


def plus_auxiliary(
    given: Tensor, x: Tensor | None, weights: Sequence[Tensor | None], asymmetric: bool
) -> Generator[Kernel, None, Tensor]:
    """Adds the products of a second input, if there is one, to those of the first."""
    if x is None:
        return given
    need(x.dtype.kind == "f", "its auxiliary input must be float")
    both, matrix = Tensor(given.info), Matrix(x.info, [each for each in weights if each], (), asymmetric)
    yield from matrix.kernels(rows(both), rows(x), lambda total: load(rows(given)) + total)
    return both


def activate(x: Expr, activation: CellActivation) -> Expr:
    if activation is CellActivation.SIGMOID:
        return 1 / ((-x).apply(Op.EXP) + 1)
    if activation is CellActivation.TANH:
        return x.apply(Op.TANH)
    return x.clamp(activation.clamp.low, activation.clamp.high)


def rows(tensor: Tensor) -> View:
    shape: Shape = (1, 1, tensor.info.size // tensor.shape[-1], tensor.shape[-1])
    return View.of(tensor, shape)


def constant(tensor: Tensor) -> Array:
    need(tensor.is_constant, "its weights must be constants")
    assert tensor.data is not None
    return tensor.data


def real(tensor: Tensor) -> Array:
    need(np.ndim(tensor.info.scale) == 0, "its vectors must have one scale each")
    return (constant(tensor).astype(np.float32) - tensor.info.zero_point) * np.float32(tensor.info.scale)
