"""Starting weights. Neurons that start alike would stay alike, so weights start at random."""

import math
from collections.abc import Callable
from itertools import pairwise
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.arrays import finite_numbers, precision
from glassnet.core.parameter import Parameter
from glassnet.errors import GlassnetError, look_up, require_whole

MAX_PARAMETERS = 500_000_000  # 2 GB in float32, and several times that while training
Seed = int | np.random.Generator | None
Start = str | float | Callable[[tuple[int, int]], ArrayLike]

# The spread of the normal distribution that a weight is drawn from.
SPREADS: dict[str, Callable[[int, int], float]] = {
    "lecun": lambda inputs, outputs: math.sqrt(1 / inputs),  # z is about as large as one input
    "he": lambda inputs, outputs: math.sqrt(2 / inputs),  # ReLU silences half the neurons
    "xavier": lambda inputs, outputs: math.sqrt(2 / (inputs + outputs)),  # gradients count too
    "zeros": lambda inputs, outputs: 0,
}


def generator(seed: Seed) -> np.random.Generator:
    if seed is not None and not isinstance(seed, np.random.Generator):
        require_whole("The seed", seed, least=0)
    return np.random.default_rng(seed)


def starting_weights(
    outputs: int, inputs: int, start: Start, seed: Seed, dtype: DTypeLike
) -> Parameter:
    """`start` is a name in SPREADS, the spread itself, or a function that is given the shape."""
    check_sizes([inputs, outputs])
    shape, dtype = (outputs, inputs), precision(dtype)
    if callable(start):
        values = finite_numbers("starting weights", start(shape), dtype)
        if values.shape != shape:
            raise GlassnetError(
                f"The starting weights must have shape {shape}, not {values.shape}."
            )
        return Parameter(values, dtype)
    spread = (
        start if isinstance(start, Real) else look_up("start", str(start), SPREADS)(inputs, outputs)
    )
    if not 0 <= spread < math.inf:
        raise GlassnetError(f"The spread of the starting weights must be 0 or more, not {start}.")
    draws = generator(seed).standard_normal(shape, np.float32)
    return Parameter(draws / (1 / spread) if spread else np.zeros(shape), dtype)


def filled(size: int, value: float, dtype: DTypeLike) -> Parameter:
    require_whole("A part's size", size, most=MAX_PARAMETERS)
    return Parameter(np.full(size, value), precision(dtype))


def check_sizes(sizes: list[int]) -> None:
    """Refuse impossible layer sizes before any memory is taken for them."""
    for size in sizes:
        require_whole("A layer's size", size)
    count = sum((int(n) + 1) * int(m) for n, m in pairwise(sizes))
    if count > MAX_PARAMETERS:
        raise GlassnetError(
            f"These sizes need {count:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Use fewer or smaller layers."
        )
