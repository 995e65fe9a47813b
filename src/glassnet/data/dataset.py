"""Examples, and data sets made of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import require_whole

Array = NDArray[Any]


@dataclass(eq=False, repr=False)
class Examples:
    """Inputs, one row each, and what a network should answer: class numbers or values.

    Pixels stay in `stored` as bytes, and are divided by `full_scale` on their way in.
    """

    stored: Array
    targets: Array
    full_scale: float = 1.0

    @cached_property
    def inputs(self) -> Array:
        return self[:][0]

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: Any) -> tuple[Array, Any]:
        """(input, target) for one example, or for a slice or list of them."""
        inputs = self.stored[rows]
        if self.full_scale != 1:
            inputs = inputs / np.float32(self.full_scale)
        return inputs, self.targets[rows]

    def take(self, rows: Any) -> Examples:
        return Examples(self.stored[rows], self.targets[rows], self.full_scale)

    def __repr__(self) -> str:
        return f"Examples({len(self):,} rows of {self.stored[0].size:,} inputs)"


@dataclass(eq=False)
class Dataset:
    """Examples to learn from, and others that are kept back to test on.

    `about` says what the numbers mean, and is saved with a model that was trained on them:
    "name", "classes" (their names; absent when the targets are values) and "image" (its shape).
    """

    train: Examples
    test: Examples | None = None
    about: dict[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> list[str] | None:
        return self.about.get("classes")

    @property
    def sizes(self) -> tuple[int, int]:
        """How many inputs and outputs a network needs for this data."""
        outputs = len(self.classes) if self.classes else self.train.targets[0].size
        return self.train.stored[0].size, outputs


def held_out(labels: Array, seed: int) -> Array:
    """True for a random fifth of the examples, taken evenly from each class, to test on."""
    require_whole("The seed", seed, least=0)
    order = np.random.default_rng([seed, len(labels)]).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    is_test = np.zeros(len(labels), bool)
    is_test[order[min(4, len(labels) - 1) :: 5]] = True
    return is_test
