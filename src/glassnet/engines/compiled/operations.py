"""The primitives once more, as operations on vectors. Kernels call them by the same names.

A C library's `exp` takes one number at a time, so the curves are polynomials here. They agree
with NumPy's to a few units in the last place, infinities and NaN included.
"""

# mypy: disable-error-code="no-any-return"

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from glassnet.core.randomness import scramble
from glassnet.engines.compiled.vectors import (
    INT64,
    Lanes,
    Vector,
    first_lanes,
    least,
    load_cached,
    store,
    word,
)


def _operator(name: str, function: Callable[..., Lanes]) -> None:
    def emit(builder: Any, *inputs: Lanes) -> Lanes:
        return function(*inputs)

    emit.__name__ = name
    word(emit)


_operator("add", operator.add)
_operator("subtract", operator.sub)
_operator("multiply", operator.mul)
_operator("divide", operator.truediv)
_operator("negative", operator.neg)
_operator("less", operator.lt)
_operator("less_equal", operator.le)
_operator("equal", lambda a, b: a.equals(b))
_operator("where", Lanes.choose)
_operator("sqrt", lambda x: x.call("sqrt"))
_operator("multiply_add", lambda a, b, c: a.call("fmuladd", b, c))


@word
def cast(builder: Any, kind: Vector, x: Lanes) -> Lanes:
    target = kind.element
    if x.element == "bfloat16":  # the upper half of a float32
        x = (x.convert("zext", "uint32") << 16).convert("bitcast", "float32")
    elif x.element in ("bool", "int8", "uint8", "uint16") and x.element != target:
        x = x.convert("sext" if x.element == "int8" else "zext", "int32")
    if x.element == target:
        return x
    if target == "bool":
        return x.equals(0) ^ 1
    if not x.is_float and target in ("int32", "int64"):
        return x.convert("trunc" if target == "int32" else "sext", target)
    if not x.is_float:
        return x.convert("sitofp", target)
    if target in ("int32", "int64"):
        return x.convert("fptosi", target)
    return x.convert("fptrunc" if x.element == "float64" else "fpext", target)


@word
def noise(builder: Any, key: Lanes, place: Lanes) -> Lanes:
    bits = scramble(key.convert("bitcast", "uint32"), place.convert("bitcast", "uint32"))
    return bits.convert("sitofp", "float32") * 2.0**-24


class _Format(NamedTuple):
    whole: str  # the integer type of the same size
    fraction_bits: int
    bias: int
    exp_limit: float  # beyond it, eˣ is 0 or infinite
    exp_terms: int
    log_terms: int


FORMATS = {
    "float32": _Format("int32", 23, 127, 104.0, 7, 5),
    "float64": _Format("int64", 52, 1023, 746.0, 13, 11),
}
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4  # the first has few bits: n·it is exact


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    """c₀ + c₁x + c₂x² + …, by Horner's rule."""
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result.call("fmuladd", x, x.like(coefficient))
    return result


def _clamp(x: Lanes, limit: float) -> Lanes:
    x = (x > limit).choose(x.like(limit), x)
    return (x < -limit).choose(x.like(-limit), x)


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """(q, n) such that eˣ = (1 + q) · 2ⁿ, where n is whole and q is small."""
    form = FORMATS[x.element]
    rounder = x.like(1.5 * 2**form.fraction_bits)  # adding it leaves no bits for a fraction
    rounded = x.call("fmuladd", x.like(1 / math.log(2)), rounder)
    n = rounded - rounder
    r = n.call("fmuladd", x.like(-LN2_LOW), n.call("fmuladd", x.like(-LN2_HIGH), x))
    q = r * _polynomial(r, [1 / math.factorial(k + 1) for k in range(form.exp_terms)])
    return q, rounded.convert("bitcast", form.whole) - rounder.convert("bitcast", form.whole)


def _two_to_the(n: Lanes, element: str) -> Lanes:
    form = FORMATS[element]
    return ((n + form.bias) << form.fraction_bits).convert("bitcast", element)


@word
def exp(builder: Any, x: Lanes) -> Lanes:
    q, n = _exp_parts(_clamp(x, FORMATS[x.element].exp_limit))
    half = _two_to_the(n >> 1, x.element)  # in two halves, so that it over- and underflows properly
    return q.call("fmuladd", half, half) * _two_to_the(n - (n >> 1), x.element)


@word
def logistic(builder: Any, x: Lanes) -> Lanes:
    return x.like(1) / (exp(builder, -x) + 1)


@word
def tanh(builder: Any, x: Lanes) -> Lanes:
    q, n = _exp_parts(_clamp(x, 20) * 2)
    scale = _two_to_the(n, x.element)
    rise = q.call("fmuladd", scale, scale - 1)  # e²ˣ − 1, accurate near zero
    return rise / (rise + 2)


@word
def log(builder: Any, x: Lanes) -> Lanes:
    """With x = m · 2ⁿ and m near 1, log x = n log 2 + 2 atanh((m − 1) / (m + 1))."""
    form = FORMATS[x.element]
    bits, low = (y.convert("bitcast", form.whole) for y in (x, x.like(math.sqrt(0.5))))
    n = (bits - low) >> form.fraction_bits
    m = (bits - (n << form.fraction_bits)).convert("bitcast", x.element)
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(form.log_terms)])
    result = n.convert("sitofp", x.element).call("fmuladd", x.like(math.log(2)), series)
    result = (x < math.inf).choose(result, x)
    return (x > 0).choose(result, x.equals(0).choose(x.like(-math.inf), x.like(math.nan)))


@word
def erf(builder: Any, x: Lanes) -> Lanes:
    """Abramowitz and Stegun's formula 7.1.26, and Taylor's series near 0: enough for float32 only."""
    size = x.call("fabs")
    t = x.like(1) / size.call("fmuladd", x.like(0.3275911), x.like(1))
    series = t * _polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    far = (-series).call("fmuladd", exp(builder, -x * x), x.like(1)).call("copysign", x)
    near = x * _polynomial(x * x, [2 / math.sqrt(math.pi) / n for n in (1, -3, 10, -42)])
    return (size < 0.25).choose(near, far)


def _wave(builder: Any, x: Lanes, first_power: int) -> Lanes:
    """The series of sin (odd powers) or cos (even), once whole turns are taken off in float64."""
    wide = cast(builder, Vector("float64"), x)
    r = _clamp(wide - (wide / math.tau).call("rint") * math.tau, math.pi)
    terms = range(FORMATS[x.element].exp_terms + 4)
    series = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + first_power) for k in terms])
    return cast(builder, Vector(x.element), series * r if first_power else series)


_operator("sin", lambda x: _wave(x.builder, x, 1))
_operator("cos", lambda x: _wave(x.builder, x, 0))


# A row is reduced lane by lane as it is swept, and across the lanes at the end.


def _in_order(bits: Lanes) -> Lanes:
    """A float's bits as a whole number that sorts the same way, or back again. Comparing whole
    numbers takes a fifth of the time, and each comparison in a row waits for the one before."""
    top = bits.value.type.element.width - 1
    return bits ^ ((bits >> top) & (2**top - 1))


def _across(x: Lanes, combine: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
    for level in reversed(range(x.count.bit_length() - 1)):
        x = combine(x, x.shuffle(x, [lane ^ (1 << level) for lane in range(x.count)]))
    return x


@word
def start_total(builder: Any, kind: Vector) -> Lanes:
    return Lanes(builder, kind.llvm(None), kind.element)


@word
def start_largest(builder: Any, kind: Vector) -> Lanes:
    whole = Vector(FORMATS[kind.element].whole) if kind.element in FORMATS else kind
    return start_total(builder, whole).like(-(2 ** (whole.llvm.element.width - 1)))


@word
def fold_total(builder: Any, so_far: Lanes, x: Lanes, count: Any) -> Lanes:
    return first_lanes(builder, count, x.count).choose(so_far + x, so_far)


@word
def fold_largest(builder: Any, so_far: Lanes, x: Lanes, count: Any) -> Lanes:
    if x.is_float:  # a NaN with its sign bit clear sorts above everything, so it is passed on
        x = _in_order(x.equals(x).choose(x, x.like(math.nan)).convert("bitcast", so_far.element))
    return first_lanes(builder, count, x.count).choose(so_far.call("smax", x), so_far)


@word
def finish_total(builder: Any, kind: Vector, x: Lanes) -> Lanes:
    return _across(x, operator.add)


@word
def finish_largest(builder: Any, kind: Vector, x: Lanes) -> Lanes:
    x = _across(x, lambda a, b: a.call("smax", b))
    return _in_order(x).convert("bitcast", kind.element) if kind.element in FORMATS else x


@word
def totals(builder: Any, *vectors: Lanes) -> Lanes:
    """The sum of each vector, as one short vector. Each round adds neighbouring lanes."""
    rest = list(vectors)
    while rest[0].count > len(vectors) or len(rest) > 1:
        pairs = list(zip(rest[::2], rest[1::2] or rest, strict=True))
        span = rest[0].count * min(2, len(rest))
        evens, odds = list(range(0, span, 2)), list(range(1, span, 2))
        rest = [a.shuffle(b, evens) + a.shuffle(b, odds) for a, b in pairs]
    return rest[0]


@word
def turn(
    builder: Any,
    kind: Vector,
    target: Any,
    target_stride: Any,
    source_kind: Vector,
    source: Any,
    source_stride: Any,
    rows: Any,
    columns: Any,
) -> None:
    """Copy one square block, widened and transposed. Missing rows repeat the last one."""
    size = kind.lanes
    last = builder.sub(rows, INT64(1))
    starts = [builder.mul(least(builder, INT64(i), last), source_stride) for i in range(size)]
    block = [
        load_cached(builder, source_kind, builder.add(source, start), columns) for start in starts
    ]
    block = [cast(builder, kind, row) for row in block]
    woven = [lane // 2 + size * (lane % 2) for lane in range(2 * size)]
    for _ in range(size.bit_length() - 1):  # a perfect shuffle, log₂(size) times, transposes
        pairs = zip(block[: size // 2], block[size // 2 :], strict=True)
        block = [a.shuffle(b, half) for a, b in pairs for half in (woven[:size], woven[size:])]
    for i, row in enumerate(block):
        store(builder, builder.add(target, builder.mul(INT64(i), target_stride)), row, INT64(size))
