"""Float functions as inline vector code: generated code has no library to call.

Each is within a few units in the last place. The fitted coefficients minimise the largest relative error.
"""

import math
from collections.abc import Callable, Sequence

from armnnpy.backends.cpu.codegen.calls import target_of
from armnnpy.compiler.ir.expr import Op
from armnnpy.compiler.llvm import F16, F32, F64, I16, I32, I64, IrType, Value
from armnnpy.compiler.llvm.float16 import float16_bits, from_float16_bits

_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**15) / 2**15  # its product with any exponent is exact
_EXP_SLOPE = (1, 0.500000006, 0.166665428, 0.0416662815, 0.00836660633, 0.00139464852)
"""`(exp(r) - 1) / r` for `|r| <= ln(2) / 2`."""
_SHORT_EXP_SLOPE = (0.999999706, 0.499991478, 0.166676381, 0.0418981604, 0.00829027212)
"""The same, fitted for the error of `exp(r)` rather than of `exp(r) - 1`."""
_LOG_ERFC_SLOPE = (
    -1.12837921, -0.636616491, -0.102814446, 0.0193218136, -0.0002058488, -0.00125165363, 0.000380968655,
    -4.07036718e-05,
)  # fmt: skip
"""`log(erfc(x)) / x` for `0 < x <= 4`."""
_LOG2_NORMAL_TAIL = (-1, -1.15112184, -0.459041521, -0.0530276584, 0.00782349972, -0.000689340097, 2.38614792e-05)
"""`log2(erfc(x / sqrt(2)) / 2)` for `0 <= x < 12`, fitted for the absolute error of GELU."""
_EXP2 = (1, 0.693146978, 0.24022242, 0.0555073376, 0.00967151801, 0.00132647426)
"""`2^r` for `|r| <= 1 / 2`."""
_TURN_DIGITS = (0x28BE60D, 0xB939105, 0x4A7F09D, 0x5F47D4D, 0x377036D, 0x8A5664F, 0x10E4107)
"""`1 / (2 pi)` in base 2^28, so that a float32 times each digit is an exact float64."""


def from_half(x: Value) -> Value:
    return from_float16_bits(x.reinterpret(I16).convert(I32)) if _is_baseline(x) else x.convert(F32)


def to_half(x: Value) -> Value:
    return float16_bits(x).convert(I16).reinterpret(F16) if _is_baseline(x) else x.convert(F16)


def round_even(x: Value) -> Value:
    if not _is_baseline(x):
        return x.intrinsic("roundeven")
    whole, size = 2.0 ** (23 if x.type.bits == 32 else 52), abs(x)
    return _with_sign((size < whole).select((size + whole) - whole, size), x)


def floor(x: Value) -> Value:
    if not _is_baseline(x):
        return x.intrinsic("floor")
    nearest = round_even(x)
    return (nearest > x).select(nearest - 1, nearest)


def ceil(x: Value) -> Value:
    return -floor(-x) if _is_baseline(x) else x.intrinsic("ceil")


def trunc(x: Value) -> Value:
    return _with_sign(floor(abs(x)), x) if _is_baseline(x) else x.intrinsic("trunc")


def exp(x: Value) -> Value:
    """Results below about 2^-125 are 0, which spares the slow arithmetic of subnormal numbers."""
    # Half of the power of two has an exponent that fits even where the result overflows.
    half_power, rest = _split_exponent(x.max(-87.3).min(89.0), 126)
    return half_power * _polynomial(rest, [2, *(2 * c for c in _SHORT_EXP_SLOPE)])


def exp_of_negative(x: Value) -> Value:
    """A quicker `exp` for `x <= 0`. Its error grows with `-x`, but stays below 2e-7 of `exp(0)`."""
    x = x.max(-88.0)  # its power of two has the bits of 0
    magic = 1.5 * 2**23 + 127
    shifted = x.multiply_add(1 / _LN2, magic)
    rest = (shifted - magic).multiply_add(-_LN2, x)
    return (shifted.reinterpret(I32) << 23).reinterpret(F32) * _polynomial(rest, [1, *_SHORT_EXP_SLOPE])


def log(x: Value) -> Value:
    """A denormal compares equal to zero during a run, and so gives -inf."""
    exponent, logarithm = _split_logarithm(x, 5)
    return _logarithm_edges(x, exponent.multiply_add(_LN2, logarithm))


def tanh(x: Value) -> Value:
    below = _expm1(abs(x).min(10.0) * -2)
    return _with_sign(below / (below + 2), x)


def erf(x: Value) -> Value:
    size = abs(x).min(4.0)
    return _with_sign(_expm1(size * _polynomial(size, _LOG_ERFC_SLOPE)), x)


def gelu(x: Value) -> Value:
    """Within 3e-7 of the true value, plus rounding. It takes little more than half the multiplications of `erf`."""
    size, magic = abs(x), 1.5 * 2**23  # adding it rounds, and leaves the integer in the low bits
    exponent = _polynomial(size, _LOG2_NORMAL_TAIL)
    shifted = exponent + magic
    # Integer steps scale and test, which leaves the multipliers free.
    bits = _polynomial(exponent - (shifted - magic), _EXP2).reinterpret(I32) + (shifted.reinterpret(I32) << 23)
    tail = (size.reinterpret(I32) < x.like(12.0).reinterpret(I32)).select(bits, 0).reinterpret(F32)
    return x * (x.reinterpret(I32) < 0).select(tail, 1 - tail)


def sin(x: Value) -> Value:
    return x.equals(0).select(x, _sine_of_turns(_turns(x)))


def cos(x: Value) -> Value:
    return _sine_of_turns(_turns(x) + 0.25)


def power(x: Value, y: Value) -> Value:
    """In float64, since the exponent magnifies the logarithm's error."""
    size = abs(x).convert(F64)
    exponent, logarithm = _split_logarithm(size, 7)
    total = _logarithm_edges(size, logarithm.multiply_add(1 / _LN2, exponent)) * y.convert(F64)
    total = total.max(-200.0).min(200.0)
    shifted = total + (1.5 * 2**52 + 1023)
    rest = total - (shifted - (1.5 * 2**52 + 1023))
    fraction = _polynomial(rest, [_LN2**n / math.factorial(n) for n in range(10)])
    result = (fraction * (shifted.reinterpret(I64) << 52).reinterpret(F64)).convert(F32)
    result = (y.equals(0) | x.equals(1) | (x.equals(-1) & y.equals(y))).select(x.like(1), result)
    whole = round_even(y).equals(y)
    odd = whole & ~round_even(y * 0.5).equals(y * 0.5)
    undefined = (x < 0) & (x > -math.inf) & ~whole
    return undefined.select(x.like(math.nan), odd.select(_with_sign(result, x), result))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    Op.FLOOR: floor,
    Op.CEIL: ceil,
    Op.TRUNC: trunc,
    Op.ROUND_EVEN: round_even,
    Op.SQRT: lambda x: x.intrinsic("sqrt"),
    Op.EXP: exp,
    Op.LOG: log,
    Op.TANH: tanh,
    Op.ERF: erf,
    Op.GELU: gelu,
    Op.SIN: sin,
    Op.COS: cos,
    Op.POW: power,
}


def _is_baseline(x: Value) -> bool:
    return target_of(x).is_baseline


def _with_sign(size: Value, sign: Value) -> Value:
    return size.intrinsic("copysign", sign)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The lowest power comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def _split_exponent(x: Value, bias: int) -> tuple[Value, Value]:
    """`2^(n + bias - 127)` and `x - n ln(2)`, for the nearest `n`."""
    magic = 1.5 * 2**23 + bias  # adding it rounds, and leaves the biased exponent in the low bits
    shifted = x.multiply_add(1 / _LN2, magic)
    n = shifted - magic
    if _is_baseline(x):
        rest = n.multiply_add(_LN2_HIGH - _LN2, n.multiply_add(-_LN2_HIGH, x))
    else:  # a fused product is exact, and float32 happens to hold ln(2) to 29 bits
        rest = n.multiply_add(-_LN2, x)
    return (shifted.reinterpret(I32) << 23).reinterpret(F32), rest


def _expm1(x: Value) -> Value:
    """`exp(x) - 1` for `-80 < x <= 0`, accurate near 0 too."""
    scale, rest = _split_exponent(x, 127)
    return (scale * rest).multiply_add(_polynomial(rest, _EXP_SLOPE), scale - 1)


def _split_logarithm(x: Value, terms: int) -> tuple[Value, Value]:
    """`n` and `log(x / 2^n)` for a positive normal number, where the quotient is within a factor sqrt(2) of 1."""
    integer, places = IrType("i", x.type.bits), 23 if x.type.bits == 32 else 52
    bits = x.reinterpret(integer)
    exponent = (bits - x.like(math.sqrt(0.5)).reinterpret(integer)) >> places
    quotient = (bits - (exponent << places)).reinterpret(x.type.element)
    ratio = (quotient - 1) / (quotient + 1)
    series = _polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(terms)])
    return exponent.convert(I32).convert(x.type.element), ratio * series


def _logarithm_edges(x: Value, ordinary: Value) -> Value:
    below = x.equals(0).select(x.like(-math.inf), math.nan)
    return (x > 0).select((x < math.inf).select(ordinary, x), below)


def _turns(x: Value) -> Value:
    """`x / (2 pi)` less some whole turns, in float64. The angle stays exact however large it is."""
    wide = x.convert(F64)
    products = [wide * (digit * 2.0 ** (-28 * place)) for place, digit in enumerate(_TURN_DIGITS, 1)]
    first, *others = (product - round_even(product) for product in products)
    return sum(others, first)


def _sine_of_turns(turns: Value) -> Value:
    turns = turns - round_even(turns)
    angle = _with_sign(abs(turns).min(0.5 - abs(turns)), turns) * math.tau
    return (angle * _polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])).convert(F32)
