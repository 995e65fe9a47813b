"""A line of working, and the numbers that go into it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.arrays import finite_numbers
from glassnet.core.tape import Array
from glassnet.errors import GlassnetError

MOST_NUMBERS, LARGEST = 20, 1e9
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass
class Line:
    """name = formula = numbers = value. A user's own words never appear in one."""

    name: str
    formula: str
    numbers: str
    value: float

    @property
    def right_side(self) -> str:
        return " = ".join(
            dict.fromkeys(filter(None, [self.formula, self.numbers, short(self.value)]))
        )


def short(value: float) -> str:
    """Up to six decimals, with a proper minus sign."""
    text = (
        f"{value:.3g}"
        if value and not 1e-5 <= abs(value) < 1e9
        else f"{value + 0.0:.6f}".rstrip("0").rstrip(".")
    )
    return text.replace("-", "−").replace("inf", "∞")


def term(value: float) -> str:
    return f"({short(value)})" if value < 0 else short(value)


def listed(values: Iterable[float]) -> str:
    return f"({', '.join(map(short, values))})"


def products(a: Iterable[float], b: Iterable[float]) -> str:
    return " + ".join(f"{term(x)}·{term(y)}" for x, y in zip(a, b, strict=True))


def sub(*indices: int) -> str:
    """Subscripts that count from 1, as on paper, for indices that count from 0."""
    return ("," if max(indices) > 8 else "").join(str(i + 1) for i in indices).translate(_LOWERED)


def given(what: str, values: Any, rank: int) -> Array:
    """The user's numbers as a list (rank 1) or as rows (rank 2)."""
    array = finite_numbers(what, values, np.float64)
    array = array.reshape((1,) * (rank - array.ndim) + array.shape)
    if (
        array.ndim != rank
        or not array.size
        or max(array.shape, default=1) > MOST_NUMBERS
        or abs(array).max() > LARGEST
    ):
        form = [
            "one number",
            f"a list of 1 to {MOST_NUMBERS} numbers",
            f"1 to {MOST_NUMBERS} rows of 1 to {MOST_NUMBERS} numbers",
        ]
        raise GlassnetError(f"The {what} must be {form[rank]}, none larger than {LARGEST:g}.")
    return array


def require_equal(first: str, count: int, second: str, other: int) -> None:
    if count != other:
        raise GlassnetError(
            f"There are {count} {first} but {other} {second}. They must be equally many."
        )
