"""Feeds: where each step's batch comes from. A feed is all that differs between kinds of model."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from glassnet.core.module import Module, finite_numbers
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.data.dataset import Dataset, Examples
from glassnet.errors import GlassnetError
from glassnet.models.network import find_cost, last_activation
from glassnet.nn.activations import activation_name, sigmoid, softmax
from glassnet.nn.costs import checked_targets, cross_entropy
from glassnet.training.augment import distorted
from glassnet.training.metrics import accuracy, r_squared
from glassnet.training.recipe import Recipe

CHECK_BATCH = 1000
SHUFFLING, SPLITTING, DROPPING = range(3)  # separate streams of random numbers from one seed


class Feed(Protocol):
    steps_per_epoch: int
    score_name: str | None  # "accuracy" or "r2", if the outputs can be scored

    def rows(self, step: int, most: int) -> Array:
        """Which examples this step and the next few use: (steps, batch). It stops at an epoch's end."""

    def fetch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs and targets of these examples."""

    def validation_rows(self, last: bool) -> Iterator[Array]:
        """The examples to check on, batch by batch. The `last` check may be more thorough."""

    def score(self, outputs: Array, rows: Array) -> float: ...

    def fingerprint(self) -> int:
        """A number that changes when the data does."""


class ExampleFeed:
    """Goes through the examples once in each epoch, in a new order every time."""

    def __init__(self, model: Module, data: Any, recipe: Recipe) -> None:
        self.recipe, self.dtype = recipe, model.dtype
        self.examples, outputs = checked_examples(model, data)
        self._inputs = np.asarray(self.examples.stored)
        self.is_classification = is_classification(data, self.examples.targets)
        self.score_name: str | None = "accuracy" if self.is_classification else "r2"
        count = len(self.examples)
        targets = self.examples.targets
        last = last_activation(model)
        if (
            last in (softmax, sigmoid)
            and targets.shape == outputs
            and not 0 <= targets.min() <= targets.max() <= 1
        ):
            raise GlassnetError(
                f"The targets run from {targets.min():g} to {targets.max():g}, but {activation_name(last)} "
                "outputs stay between 0 and 1. To predict values, make the network with "
                "output='identity'; to tell classes apart, give it one output for each class."
            )
        if isinstance(data, Dataset) and data.classes:
            width = math.prod(outputs[1:])
            if len(data.classes) != max(2, width):
                raise GlassnetError(
                    f"The data has {len(data.classes)} classes, but the model has {width} outputs."
                )
        is_cross_entropy = find_cost(model, recipe.cost) is cross_entropy
        if (
            is_cross_entropy
            and targets.shape == outputs
            and (targets.size == count or not np.allclose(targets.sum(-1), 1, atol=1e-3))
        ):
            raise GlassnetError(
                "Cross-entropy chooses among two or more outputs. To predict values, use the quadratic cost."
            )
        self.image: list[int] = getattr(data, "about", {}).get("image", [])
        if recipe.augment and not self.image:
            raise GlassnetError(
                "Only pictures can be augmented, and this data is not known to be pictures."
            )
        if recipe.validation is None:
            aside = min(count // 10, 5000) if count >= 200 else 0
        else:
            aside = min(math.ceil(count * recipe.validation), count - 1)
        mixed = np.random.default_rng([recipe.seed, SPLITTING]).permutation(count).astype(np.int32)
        self.validation = np.sort(mixed[:aside])
        self.training = np.sort(mixed[aside:])
        self.batch = min(recipe.batch, len(self.training))
        self.steps_per_epoch = math.ceil(len(self.training) / self.batch)
        self._epoch, self._order = -1, self.training

    def rows(self, step: int, most: int) -> Array:
        epoch, done = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch and self.recipe.shuffle:
            rng = np.random.default_rng([self.recipe.seed, SHUFFLING, epoch])
            self._order = self.training[rng.permutation(len(self.training))]
            self._epoch = epoch
        left = self._order[done * self.batch :]
        if len(left) < self.batch:  # the epoch's last batch may be smaller
            return left[None]
        return left[: min(most, len(left) // self.batch) * self.batch].reshape(-1, self.batch)

    def fetch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        inputs = Tensor.of(self._inputs)[rows].astype(self.dtype)
        inputs = inputs / self.examples.full_scale
        if self.recipe.augment:
            inputs = distorted(inputs, self.image, self.recipe.augment)
        return inputs, Tensor.of(self.examples.targets)[rows]

    def validation_rows(self, last: bool) -> Iterator[Array]:
        starts = range(0, len(self.validation), CHECK_BATCH)
        return (self.validation[start : start + CHECK_BATCH] for start in starts)

    def score(self, outputs: Array, rows: Array) -> float:
        measure = accuracy if self.is_classification else r_squared
        return measure(outputs, self.examples.targets[rows])

    def fingerprint(self) -> int:
        return zlib.crc32(self.examples.stored.data, zlib.crc32(self.examples.targets.data))


def is_classification(data: Any, targets: Array) -> bool:
    """A data set says so itself. Bare targets are classes if they are labels, or one-hot rows."""
    if isinstance(data, Dataset):
        return data.classes is not None
    if targets.dtype.kind == "i":
        return True
    rows = targets.reshape(len(targets), -1)
    return bool(np.isin(rows, (0, 1)).all() and (rows.shape[1] == 1 or (rows.sum(1) == 1).all()))


def checked_examples(model: Module, data: Any) -> tuple[Examples, tuple[int, ...]]:
    """Training examples that are known to fit the model, and the shape of its outputs for them."""
    examples = data.train if isinstance(data, Dataset) else data
    if not isinstance(examples, Examples):
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise GlassnetError(
                "Data is either the result of load_data or a pair (inputs, targets)."
            )
        examples = Examples(finite_numbers("input", data[0], model.dtype), np.asarray(data[1]))
    stored, targets = examples.stored, examples.targets
    if stored.ndim == 0 or targets.ndim == 0 or len(stored) != len(targets) or not len(stored):
        raise GlassnetError(
            f"Inputs of shape {stored.shape} and targets of shape {targets.shape} do not pair up. "
            "Both need one row for each example."
        )
    stored = np.asanyarray(stored[:, None] if stored.ndim == 1 else stored, order="C")
    outputs = (len(stored), *model(stored[:1]).shape[1:])
    targets = np.ascontiguousarray(checked_targets(targets, outputs, model.dtype))
    return Examples(stored, targets, examples.full_scale), outputs
