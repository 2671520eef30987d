"""The arithmetic of run-time sizes, against Python's own integers."""

import math
import operator

import pytest

from armnnpy.sizes import ReplanError, Size, Span, at_least, evaluator, maximum, minimum, quotient
from armnnpy.sizes.shapes import OpenShapes, inferring

OPERATIONS = [
    operator.add,
    operator.sub,
    operator.mul,
    maximum,
    minimum,
    at_least,
    lambda a, b: a // 3 + b,
    lambda a, b: -a // 4 - b // -6,
    lambda a, b: a % 5 * b,
    lambda a, b: quotient(a, b * b + 1),
    lambda a, b: a // (b * b + 1),
    lambda a, b: a if a < b else b + 7,
    lambda a, b: Span.slicing(maximum(a, 0), 3, -2, 2).count + Span.slicing(maximum(a, 0), b, None, -3).count,
]


def opened(*sizes):
    shapes = OpenShapes((sizes,), [(0, axis) for axis in range(len(sizes))])
    return shapes, shapes.begin()[0]


def test_any_expression_has_the_value_of_plain_integers_wherever_its_guards_hold(rng):
    served = 0
    for _ in range(300):
        steps = [(OPERATIONS[rng.integers(len(OPERATIONS))], *rng.integers(0, 5 + n, 2)) for n in range(4)]

        def compute(*sizes, steps=steps):
            values = [*sizes, 2, -3, 8]
            for operation, a, b in steps:
                values.append(operation(values[a], values[b]))
            return values

        shapes, sizes = opened(*rng.integers(2, 40, 2).tolist())
        evaluate = evaluator(compute(*sizes))
        shapes.finish()
        for other in rng.integers(2, 40, (8, 2)).tolist():
            if shapes.match((tuple(other),)) is not None:
                assert evaluate(*other) == compute(*other)
                served += 1
    assert served > 1500


def test_slices_are_pythons(rng):
    for size, start, stop, step in rng.integers((0, -9, -9, -4), (8, 10, 10, 5), (2000, 4)).tolist():
        bounds = [None if bound == 9 else bound for bound in (start, stop)]
        span = Span.slicing(size, *bounds, step or 1)
        assert range(span.start, span.stop, span.step) == range(size)[bounds[0] : bounds[1] : step or 1]


def test_spellings_of_one_size_are_equal_and_cancel():
    _, (n, m) = opened(10, 12)
    assert (n - 1) // 2 + 1 == -(-n // 2) == (2 * n + 2) // 4
    assert (n + 2) * (m + 2) * 16 // (m + 2) == 16 * n + 32
    assert not isinstance(n * m - m * n, Size)


def test_a_size_never_becomes_a_plain_number_in_silence():
    _, (n,) = opened(10)
    for convert in (int, float, range, lambda size: [0] * size, lambda size: size / 2, lambda size: size * 0.5):
        with pytest.raises(ReplanError):
            convert(n)


def test_an_equation_is_solved_for_the_axes():
    shapes, (n, m) = opened(12, 12)
    for equation in (lambda n, m: n == m, lambda n, m: n % 4 == 0):
        with pytest.raises(ReplanError) as raised, inferring([(n, m)]):
            equation(n, m)
        assert shapes.learn(raised.value) == []
        ((n, m),) = shapes.begin()
        assert equation(n, m)
    shapes.finish()
    assert [shapes.match((pair,)) for pair in ((20, 20), (20, 24), (22, 22))] == [[20, 20], None, None]


def test_the_sizes_of_two_plans_are_never_equal():
    (_, (first,)), (_, (second,)) = opened(5), opened(5)
    assert first + 1 == 1 + first
    assert first != second
    assert len({(first, 3), (second, 3)}) == 2


def test_a_size_lies_between_the_infinities():
    _, (size,) = opened(5)
    assert -math.inf < size < math.inf
    assert -math.inf <= size <= math.inf
