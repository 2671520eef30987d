"""Polynomials with integer coefficients, in a canonical form: equal ones are equal dicts."""

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]
"""The sorted numbers of the variables that are multiplied. The constant term has none."""
Polynomial: TypeAlias = dict[Monomial, int]
"""No coefficient is 0."""


def constant(value: int) -> Polynomial:
    return {(): value} if value else {}


def add(a: Polynomial, b: Polynomial, factor: int = 1) -> Polynomial:
    """`a + factor * b`."""
    total = dict(a)
    for monomial, coefficient in b.items():
        total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for (first, x), (second, y) in itertools.product(a.items(), b.items()):
        monomial = tuple(sorted(first + second))
        total[monomial] = total.get(monomial, 0) + x * y
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def leading(a: Polynomial) -> Monomial:
    return max(a, key=lambda monomial: (len(monomial), monomial[::-1]))


def divide(a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Long division: `q` and `r` with `a = q * b + r`, where no term of `r` is a multiple of `b`'s leading one."""
    whole: Polynomial = {}
    rest: Polynomial = {}
    divisor = leading(b)
    while a:
        monomial = leading(a)
        if a[monomial] % b[divisor] or any(monomial.count(each) < divisor.count(each) for each in divisor):
            rest[monomial] = a[monomial]
            a = add(a, {monomial: a[monomial]}, -1)
            continue
        others = list(monomial)
        for variable in divisor:
            others.remove(variable)
        term = {tuple(others): a[monomial] // b[divisor]}
        whole, a = add(whole, term), add(a, multiply(term, b), -1)
    return whole, rest


def substitute(a: Polynomial, replacements: dict[int, Polynomial]) -> Polynomial:
    total: Polynomial = {}
    for monomial, coefficient in a.items():
        term = constant(coefficient)
        for variable in monomial:
            term = multiply(term, replacements.get(variable, {(variable,): 1}))
        total = add(total, term)
    return total


def variables(a: Polynomial) -> set[int]:
    return {variable for monomial in a for variable in monomial}


def evaluate(a: Polynomial, values: Sequence[int]) -> int:
    return sum(coefficient * math.prod(values[each] for each in monomial) for monomial, coefficient in a.items())


def bounds(a: Polynomial, lows: Sequence[int], highs: Sequence[int]) -> tuple[int, int]:
    """A least and a greatest value, for variables within these limits."""
    # Counted from its lowest value no variable is negative, so each term moves only one way.
    shifted = substitute(a, {each: add({(each,): 1}, constant(lows[each])) for each in variables(a)})
    start = shifted.pop((), 0)
    reaches = [factor * math.prod(highs[each] - lows[each] for each in term) for term, factor in shifted.items()]
    return start + sum(min(reach, 0) for reach in reaches), start + sum(max(reach, 0) for reach in reaches)


def as_source(a: Polynomial) -> str:
    """A Python expression, in which variable `n` is named `vn`."""
    terms = []
    for monomial, coefficient in sorted(a.items()):
        factors = [f"v{variable}" for variable in monomial]
        terms.append("*".join(factors if factors and coefficient == 1 else [str(coefficient), *factors]))
    return f"({' + '.join(terms) or 0})"
