"""Feeds: where each step's batch comes from. A feed is all that differs between kinds of model."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from glassnet.core.arrays import finite_numbers, numbers
from glassnet.core.fields import remembered
from glassnet.core.layout import gather
from glassnet.core.modes import testing_mode
from glassnet.core.module import Module
from glassnet.core.tape import Array, Shape, active_tape, taping, using
from glassnet.core.tensor import Operand, Tensor
from glassnet.data.dataset import Dataset, Examples
from glassnet.errors import GlassnetError
from glassnet.models.outputs import OwnCost, find_cost, last_activation
from glassnet.nn import costs
from glassnet.nn.activations import REACH, activation_name, softmax
from glassnet.nn.layers import Layer
from glassnet.nn.linear import Embedding, Linear
from glassnet.nn.norms import BatchNorm
from glassnet.nn.targets import checked_targets
from glassnet.training.augment import distorted
from glassnet.training.metrics import accuracy, r_squared
from glassnet.training.recipe import Recipe

CHECK_BATCH = 1000
TRIED = 4  # examples that a model is tried on before it is trained or scored
SHUFFLING, SPLITTING, DROPPING = range(3)  # separate streams of random numbers from one seed


class Feed(Protocol):
    steps_per_epoch: int
    score_name: str | None  # "accuracy" or "r2", if the outputs can be scored
    usual_cost: str | None  # if it is not the model's own

    @property
    def first_outputs(self) -> Tensor | None:
        """For a few examples, to see what kind of outputs they are."""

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

    usual_cost: str | None = None

    def __init__(self, model: Module, data: Any, recipe: Recipe) -> None:
        self.recipe, self.dtype = recipe, model.dtype
        self.examples, self.first_outputs = checked_examples(model, data)
        count, targets = len(self.examples), self.examples.targets
        self._inputs, self._targets = (
            Tensor.of(np.asarray(self.examples.stored)),
            Tensor.of(targets),
        )
        self.is_classification = is_classification(data, targets)
        self.score_name: str | None = "accuracy" if self.is_classification else "r2"
        if isinstance(data, Dataset) and data.classes:
            width = math.prod(self.first_outputs.shape[1:])
            if len(data.classes) != max(2, width):
                raise GlassnetError(
                    f"The data has {len(data.classes)} classes, but the model has {width} outputs."
                )
        if targets.dtype.kind == "f":
            _require_reach(model, self.first_outputs, targets, recipe)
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
        # Batch norm can do nothing with a last batch of one, so then that example sits the epoch out.
        spare = self.batch > 1 and any(
            isinstance(x, BatchNorm) for x in model.named_parts().values()
        )
        self.steps_per_epoch = math.ceil((len(self.training) - spare) / self.batch)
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
        inputs = gather(self._inputs, rows, axis=0)
        if self.examples.full_scale != 1:
            inputs = inputs.astype(self.dtype) / self.examples.full_scale
        if self.recipe.augment:
            inputs = distorted(inputs, self.image, self.recipe.augment)
        return inputs, gather(self._targets, rows, axis=0)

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
    rows = targets.reshape(-1, targets.shape[-1] if targets.ndim > 1 else 1)
    return bool(np.isin(rows, (0, 1)).all() and (rows.shape[1] == 1 or (rows.sum(1) == 1).all()))


def checked_examples(model: Module, data: Any) -> tuple[Examples, Tensor]:
    """Training examples that are known to fit the model, and its outputs for the first few."""
    examples = data.train if isinstance(data, Dataset) else data
    if not isinstance(examples, Examples):
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise GlassnetError(
                "Data is either the result of load_data or a pair (inputs, targets)."
            )
        inputs = numbers("input", data[0])
        are_ids = inputs.dtype.kind in "iu" and model.takes_ids
        inputs = (
            inputs.astype(np.int64) if are_ids else finite_numbers("input", inputs, model.dtype)
        )
        examples = Examples(inputs, np.asarray(data[1]))
    stored, targets = examples.stored, examples.targets
    if stored.ndim == 0 or targets.ndim == 0 or len(stored) != len(targets) or not len(stored):
        raise GlassnetError(
            f"Inputs of shape {stored.shape} and targets of shape {targets.shape} do not pair up. "
            "Both need one row for each example."
        )
    stored = np.asanyarray(
        stored[:, None] if stored.ndim == 1 and not looks_up(model) else stored, order="C"
    )
    outputs = tried(model, first := Examples(stored, targets, examples.full_scale)[:TRIED][0])
    require_rows(first.shape, outputs)
    targets = np.ascontiguousarray(
        checked_targets(targets, (len(stored), *outputs.shape[1:]), model.dtype)
    )
    return Examples(stored, targets, examples.full_scale), outputs


def looks_up(model: Module) -> bool:
    """Whether a flat list is one id for each example. Otherwise it is a column of inputs."""
    first = next(
        (x for x in model.named_parts().values() if isinstance(x, Embedding | Layer | Linear)), None
    )
    return isinstance(first, Embedding)


def tried(model: Module, inputs: Operand) -> Tensor:
    """The model's outputs, with the steps that led to them. Its fields stay as they were."""
    put_back = remembered(model.named_parts().values())
    with using(active_tape, None), testing_mode(), taping() as tape, np.errstate(all="ignore"):
        outputs = model(inputs)
        tape.nodes, tape.uses = [], {}  # the steps outlive the tape, and nothing is written
    put_back()
    return outputs


def require_rows(batch: Shape, outputs: Any) -> None:
    if not isinstance(outputs, Tensor):
        raise GlassnetError(
            f"To be trained or scored, a model must return one tensor, not a {type(outputs).__name__}. "
            "For more, write the loop yourself with gn.value_and_grad."
        )
    if outputs.shape[:1] != batch[:1]:
        raise GlassnetError(
            f"For a batch of shape {batch} the model gave shape {outputs.shape}, and not one row for "
            "each example. If that is one example, give it as a batch of one: x[None]."
        )


def _require_reach(model: Module, outputs: Tensor, targets: Array, recipe: Recipe) -> None:
    """Targets that the outputs cannot take would be trained towards in vain."""
    last, cost = last_activation(model, outputs), find_cost(model, recipe.cost, outputs)
    low, high = REACH.get(last, (-math.inf, math.inf))
    if isinstance(cost, OwnCost):  # it may compare them in any way
        return
    cure = (
        "To predict values, make the network with output='identity'; to tell classes apart, give it "
        "one output for each class."
    )
    if last and not low <= targets.min() <= targets.max() <= high:
        span = f"between {low:g} and {high:g}" if high < math.inf else f"at or above {low:g}"
        raise GlassnetError(
            f"The targets run from {targets.min():g} to {targets.max():g}, but {activation_name(last)} outputs stay {span}. {cure}"
        )
    are_shares = (
        targets.ndim > 1
        and targets.shape[-1] > 1
        and np.allclose(targets.sum(-1), 1, atol=costs.SUM_TOLERANCE)
    )
    if last is softmax and not are_shares:
        raise GlassnetError(
            f"Softmax outputs always add up to 1, but these targets do not. {cure} For several yes-or-no answers, use output='sigmoid'."
        )
    if cost in (costs.cross_entropy, costs.softmax_cross_entropy) and not are_shares:
        raise GlassnetError(
            "Cross-entropy chooses among two or more outputs. To predict values, use the quadratic cost."
        )
