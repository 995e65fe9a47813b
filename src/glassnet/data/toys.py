"""Toy data: points in the plane, in two classes that no straight line can separate."""

from collections.abc import Callable

import numpy as np

from glassnet.data.dataset import Array, Dataset, Examples
from glassnet.errors import GlassnetError, require_whole

MAX_POINTS = 10_000_000


def _polar(radius: Array, angle: Array) -> Array:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


# Each takes the class (0 or 1) and a number from 0 to 1 that says how far along its curve a point is.
SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "circles": lambda label, along: _polar(0.9 - 0.5 * label, 2 * np.pi * along),
    "moons": lambda label, along: (
        _polar(0.6 - 1.2 * label, np.pi * along) + np.outer(2 * label - 1, [0.3, 0.15])
    ),
    "spirals": lambda label, along: _polar(0.1 + 0.85 * along, np.pi * (3.5 * along + label)),
}
TOYS = ["xor", *SHAPES]


def toy_data(name: str, points: int = 400, noise: float = 0.04, seed: int = 0) -> Dataset:
    """`points` examples to train on, and as many again to test on. XOR is just its truth table."""
    options = {"points": points, "noise": noise, "seed": seed}
    about = {"name": name, "classes": ["0", "1"], "built_in": options}
    if name == "xor":
        inputs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
        table = Examples(inputs, np.array([0, 1, 1, 0], np.int32))
        return Dataset(table, table, about)
    require_whole("The number of points", points, 2, MAX_POINTS)
    require_whole("The seed", seed, least=0)
    if not 0 <= noise < np.inf:
        raise GlassnetError(f"noise must be 0 or more, but it is {noise}.")
    rng = np.random.default_rng(seed)

    def draw() -> Examples:
        labels = np.arange(points, dtype=np.int32) % 2
        inputs = SHAPES[name](labels, rng.random(points)) + rng.normal(0, noise, (points, 2))
        return Examples(inputs.astype(np.float32), labels)

    return Dataset(draw(), draw(), about)
