"""The training loop. It takes steps in short slices, and keeps a slice only if it went well."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet import engines
from glassnet.core.module import Module
from glassnet.core.randomness import random_key, scramble
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import Trace, trace
from glassnet.engines.arrays import aligned_zeros
from glassnet.engines.own_code import find_own_code, make_up
from glassnet.errors import GlassnetError
from glassnet.models.network import find_cost
from glassnet.training.feeds import DROPPING, Feed
from glassnet.training.history import History
from glassnet.training.recipe import Recipe
from glassnet.training.step import Lesson

SLICE_SECONDS = 0.1  # how long Ctrl-C or a progress bar may have to wait
SLICE_STEPS = 16_384

Callback = Callable[["Trainer"], object]


class DivergedError(GlassnetError):
    """The cost or the weights stopped being finite. The model keeps its last finite weights."""


@dataclass(frozen=True)
class Position:
    """How far a run has come. With the weights and the history, it is all that resuming needs."""

    memory: dict[str, Array]  # the optimizer's
    steps: int = 0
    cost_sum: float = 0.0  # these two cover the epoch so far
    seconds: float = 0.0


class Trainer:
    """Trains a model in place: all at once with `run`, or one batch at a time with `step`."""

    def __init__(
        self, model: Module, feed: Feed, recipe: Recipe, engine: str | None = None
    ) -> None:
        self.model, self.feed, self.recipe, self.engine = model, feed, recipe, engine
        self.lesson = Lesson(model, feed, find_cost(model, recipe.cost), recipe)
        self.total_steps = recipe.total_steps(feed.steps_per_epoch)
        self.history = History()
        self.recent_cost = float("nan")
        weights = model.parameters()
        memory = {
            f"{name}/{key}": np.zeros_like(weights[name], order="C")
            for name in self.lesson.trainable()
            for key in recipe.rule.remembers(name, weights[name].shape)
        }
        self.position = Position(memory)
        self._slice_steps, self._stopping, self._built_for = 1, False, ""

    @property
    def steps(self) -> int:
        """Steps taken so far."""
        return self.position.steps

    @property
    def epoch(self) -> int:
        """Epochs finished so far."""
        return len(self.history.steps)

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps

    def stop(self) -> None:
        """Called from a callback, this ends the run."""
        self._stopping = True

    def run(
        self,
        steps: int | None = None,
        after_epoch: Sequence[Callback] = (),
        after_slice: Sequence[Callback] = (),
    ) -> History:
        """Train to the end of the recipe, or for this many more steps."""
        goal = self.total_steps if steps is None else min(self.total_steps, self.steps + steps)
        self._stopping = self.history.interrupted = False
        self._close_epoch()  # in case Ctrl-C came during the last validation
        while self.steps < goal and not self._stopping:
            self._take_slice(min(goal - self.steps, self._slice_steps))
            closed = self._close_epoch()
            for callback in [*after_slice, *(after_epoch if closed else ())]:
                callback(self)
        return self.history

    def advance(self) -> None:
        """Train for about a tenth of a second or to the epoch's end, for callers with more to do."""
        self.run(self._slice_steps, after_epoch=[Trainer.stop])

    def step(self) -> Trace:
        """Learn from the next batch. Returns its trace, with the weights as they were before."""
        if self.finished:
            raise GlassnetError(f"All {self.total_steps:,} steps are taken. Ask for more epochs.")
        with random_key(Tensor.of(self._keys(np.array([self.steps])))[0]):
            inputs, targets = self.feed.fetch(Tensor.of(self.feed.rows(self.steps, 1)[0]))
            seen = trace(self.model, inputs, lambda outputs: self.lesson.cost(outputs, targets))
        self.run(1)
        return seen

    def source(self) -> str:
        """The code that the engine generated for a step."""
        return self._programs()[0].source(
            self._working_copies() | self._tables(self.feed.rows(0, 1))
        )

    def _programs(self) -> tuple[engines.Program, engines.Program]:
        """Built again if a callback has changed the model's make-up, such as its dropout."""
        if (now := make_up(self.model)) != self._built_for:
            own = find_own_code(self.model, self.lesson.cost, self.recipe.rule)
            self._learn = engines.program(
                self.lesson.learn, self.engine, own_code=own, split={"@rows": 1}
            )
            self._check = engines.program(self.lesson.check, self.engine, own_code=own)
            self._built_for = now
        return self._learn, self._check

    def _keys(self, steps: Array) -> Array:
        seed = np.random.default_rng([self.recipe.seed, DROPPING]).integers(2**32, dtype=np.uint32)
        keys: Array = (scramble(seed, steps.astype(np.uint32)) << 7).astype(np.int32)
        return keys

    def _working_copies(self) -> dict[str, Array]:
        """Of the weights and the optimizer's memory. They take the originals' place if all goes well."""
        copies = {}
        for name, array in (self.model.parameters() | self.position.memory).items():
            copies[name] = aligned_zeros(array.shape, array.dtype)
            copies[name][...] = array
        return copies

    def _tables(self, rows: Array) -> dict[str, Array]:
        """What each step of a slice does."""
        steps = self.steps + np.arange(len(rows))
        rates = [self.recipe.rates(steps, self.total_steps), *self.recipe.rule.factors(steps + 1)]
        tables = {
            "@rows": rows,
            "@keys": self._keys(steps),
            "@rates": np.stack(rates, axis=1).astype(self.model.dtype),
            "@costs": np.zeros(len(rows), self.model.dtype),
        }
        room = min(SLICE_STEPS, self.feed.steps_per_epoch)  # a fixed shape, so that one plan serves
        for name, table in tables.items():
            tables[name] = np.zeros((room, *table.shape[1:]), table.dtype)
            tables[name][: len(rows)] = table
        return tables | {"@now": np.zeros((), np.int32)}

    def _take_slice(self, most: int) -> None:
        start = time.perf_counter()
        learn = self._programs()[0]
        rows = self.feed.rows(self.steps, learn.agree(most))
        count = len(rows)
        copies = self._working_copies()
        arguments = copies | self._tables(rows)
        copying = time.perf_counter() - start
        learn.prepare(arguments)
        start = time.perf_counter()
        learn(arguments, repeat=count)
        learning = time.perf_counter() - start

        costs = arguments["@costs"][:count]
        if not all(np.isfinite(array).all() for array in (costs, *copies.values())):
            if count > 1:  # close in on the step that went wrong
                self._slice_steps = count // 2
                return
            raise DivergedError(
                f"Training blew up at step {self.steps + 1:,}: the cost or a weight is no longer "
                f"finite. The model keeps its weights from before that step. Start again with a lower "
                f"rate, such as {self.recipe.peak_rate / 10:g}, and check that the inputs are not huge."
            )
        memory = {name: copies.pop(name) for name in self.position.memory}
        position = Position(
            memory,
            self.steps + count,
            self.position.cost_sum + float(costs.sum(dtype=np.float64)),
            self.position.seconds + copying + time.perf_counter() - start,
        )
        try:
            self.model.set_parameters(copies)
        except KeyboardInterrupt:  # never half a slice
            self.model.set_parameters(copies)
            raise
        finally:
            self.position = position
        self.recent_cost = float(costs.mean())
        if count == self._slice_steps or learning > SLICE_SECONDS:
            wanted = max(SLICE_SECONDS, 30 * copying) / learning * count
            self._slice_steps = int(np.clip(wanted, 1, min(SLICE_STEPS, 64 * count)))

    def _close_epoch(self) -> bool:
        """If an epoch has just ended, check on the validation examples and write it down."""
        history, position = self.history, self.position
        taken = self.steps - (history.steps[-1] if history.steps else 0)
        if not taken or (self.steps % self.feed.steps_per_epoch and not self.finished):
            return False
        entries: dict[str, Any] = {f"validation_{k}": v for k, v in self.validate().items()}
        entries |= {
            "steps": self.steps,
            "cost": position.cost_sum / taken,
            "epoch_seconds": position.seconds,
        }
        for name, value in entries.items():
            getattr(history, name).append(value)
        self.position = Position(position.memory, self.steps)
        return True

    def validate(self) -> dict[str, float]:
        """The cost, and the accuracy or R², on the examples that were kept aside."""
        batches = list(self.feed.validation_rows(last=self.finished))
        if not batches:
            return {}
        weights = self.model.parameters()
        check = self._programs()[1]
        results = [check(weights | {"@rows": rows}) for rows in batches]
        costs = [result["cost"] for result in results]
        sizes = list(map(len, batches))
        found = {"cost": float(np.average(costs, weights=sizes))}
        if self.feed.score_name:
            outputs = np.concatenate([result["outputs"] for result in results])
            found[self.feed.score_name] = self.feed.score(outputs, np.concatenate(batches))
        return found
