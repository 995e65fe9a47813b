"""The training loop. It takes steps in short slices, and keeps a slice only if it went well."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glassnet import engines
from glassnet.core.fields import remembered
from glassnet.core.grad import trainable
from glassnet.core.modes import in_mode, step_keys
from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import Trace, trace
from glassnet.engines.compiling import is_own
from glassnet.engines.series import MOST_STEPS, Series
from glassnet.errors import GlassnetError
from glassnet.models.outputs import find_cost
from glassnet.nn.activations import step as step_activation
from glassnet.training.feeds import DROPPING, Feed
from glassnet.training.history import History
from glassnet.training.recipe import Recipe
from glassnet.training.step import Lesson

SLICE_SECONDS = 0.1  # how long Ctrl-C or a progress bar may have to wait
PATIENCE = 200  # steps in which own code may leave a parameter out, as a branch does

Callback = Callable[["Trainer"], object]


class DivergedError(GlassnetError):
    """The cost or the weights stopped being finite. The model keeps its last finite weights."""


@dataclass(frozen=True)
class Position:
    """How far a run has come."""

    steps: int = 0
    cost_sum: float = 0.0  # these two cover the epoch so far
    seconds: float = 0.0


@dataclass(frozen=True)
class Snapshot:
    """All that a step changes, to go back to."""

    arrays: list[tuple[Parameter, Array]]
    put_fields_back: Callable[[], None]
    position: Position


class Trainer:
    """Trains a model in place: all at once with `run`, or one batch at a time with `step`."""

    def __init__(
        self, model: Module, feed: Feed, recipe: Recipe, engine: str | None = None
    ) -> None:
        self.model, self.feed, self.recipe = model, feed, recipe
        self.engine = engines.chosen(engine)
        self.total_steps = recipe.total_steps(feed.steps_per_epoch)
        self.optimizer = optimizer = recipe.new_optimizer()
        optimizer.memory.schedule = partial(recipe.shares, total=self.total_steps)
        optimizer.memory.owners[""] = model
        for name, weight in trainable(model, recipe.freeze).items():
            if weight.itemsize < 4:
                raise GlassnetError(
                    f"{name} is stored as {weight.dtype}, which is too coarse for training's small steps. "
                    'Load the model with precision="float32".'
                )
            optimizer.memory.room_for(optimizer, name, weight.shape, weight.dtype)
        cost = find_cost(model, recipe.cost or feed.usual_cost, feed.first_outputs)
        self.lesson = Lesson(model, feed, cost, optimizer, recipe.freeze)
        self.history, self.position = History(), Position()
        self.recent_cost = float("nan")
        self._slice_steps, self._stopping = 1, False
        self._built: dict[bool, tuple[Series, engines.Program]] = {}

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
        self._close_epoch()
        rows, keys = self._tables(1)
        before = self.snapshot()
        with in_mode(is_training=True, key=Tensor.of(np.asarray(keys[0]))):
            inputs, targets = self.feed.fetch(Tensor.of(rows[0]))
            seen = trace(self.model, inputs, lambda outputs: self.lesson.judge(outputs, targets))

        weights = trainable(self.model, self.recipe.freeze)

        def follow_the_trace() -> Array:
            self.optimizer.step(self.model, seen.gradients(*weights))
            return np.array([seen["cost"]])

        if self._has_own_code():  # it must not run a second time
            self.lesson.note_unreached(seen.unreached(weights))
            self._take(follow_the_trace, before)
            self._require_gradients()
            self._close_epoch()
        else:
            self.restore(before)
            self.run(1)
        return seen

    def source(self) -> str:
        """The code that the engine generated for a step."""
        learn, tables = self._programs()[0], self._tables(1)
        if self._has_own_code() and not self.steps:  # its steps are known only once it has run
            before = self.snapshot()
            learn.prepare(tables, self.model.dtype)()
            self.restore(before)
        return learn.source(tables, self.model.dtype)

    def snapshot(self) -> Snapshot:
        arrays = [*self.model.named_arrays().values(), *self.optimizer.memory.arrays.values()]
        fields = remembered(self.model.named_parts().values())
        return Snapshot([(x, np.array(x.numbers)) for x in arrays], fields, self.position)

    def restore(self, snapshot: Snapshot) -> None:
        for parameter, numbers in snapshot.arrays:
            parameter.overwrite(numbers)
        snapshot.put_fields_back()
        self.position = snapshot.position

    def _optimizer_is_own(self) -> bool:
        return is_own(self.optimizer.direction) or is_own(self.optimizer.step)

    def _has_own_code(self) -> bool:
        cost = getattr(self.lesson.cost, "own", self.lesson.cost)
        return is_own(self.model) or is_own(cost) or self._optimizer_is_own()

    def _programs(self) -> tuple[Series, engines.Program]:
        if (afresh := self._has_own_code()) not in self._built:
            learn = Series(self.lesson.learn, self.engine, self.feed.steps_per_epoch, afresh)
            learn.program.pauses = not self._optimizer_is_own()
            self._built[afresh] = (
                learn,
                engines.program(self.lesson.check, self.engine, afresh=afresh),
            )
        return self._built[afresh]

    def _keys(self, steps: Array) -> Array:
        seed = np.random.default_rng([self.recipe.seed, DROPPING]).integers(2**32, dtype=np.uint32)
        return step_keys(seed, steps)

    def _tables(self, most: int) -> tuple[Array, Array]:
        """The examples and the random key for each of the next steps."""
        rows = self.feed.rows(self.steps, most)
        return rows, self._keys(self.steps + np.arange(len(rows)))

    def _take_slice(self, most: int) -> None:
        start = time.perf_counter()
        learn = self._programs()[0]
        tables = self._tables(learn.program.agree(most))
        before, count = self.snapshot(), len(tables[0])
        copying = time.perf_counter() - start
        take = learn.prepare(tables, self.model.dtype)
        self._require_gradients()
        try:
            learning = self._take(take, before, copying)
        except DivergedError:
            if count == 1:
                raise
            self._slice_steps = count // 2  # close in on the step that went wrong
            return
        self._require_gradients()
        if count == self._slice_steps or learning > SLICE_SECONDS:
            wanted = max(SLICE_SECONDS, 30 * copying) / learning * count
            self._slice_steps = int(np.clip(wanted, 1, min(MOST_STEPS, 64 * count)))

    def _take(self, steps: Callable[[], Array], before: Snapshot, copying: float = 0) -> float:
        """Take some steps wholly or not at all, and return the seconds that they took."""
        self.optimizer.memory.steps = self.steps
        start = time.perf_counter()
        try:
            with np.errstate(all="ignore"):
                costs = steps()
            learning = time.perf_counter() - start
            blew_up = any(
                not np.isfinite(now.numbers).all() and np.isfinite(then).all()
                for now, then in before.arrays
            )
            if blew_up or not np.isfinite(costs).all():
                raise DivergedError(
                    f"Training blew up at step {self.steps + 1:,}: the cost or a weight is no longer "
                    f"finite. The model keeps its weights from before that step. Start again with a lower "
                    f"rate, such as {self.recipe.peak_rate / 10:g}, and check that the inputs are not huge."
                )
            self.recent_cost = float(costs.mean())
            self.position = Position(
                self.steps + len(costs),
                self.position.cost_sum + float(costs.sum(dtype=np.float64)),
                self.position.seconds + copying + time.perf_counter() - start,
            )
        except BaseException:  # Ctrl-C too
            self.restore(before)
            raise
        return learning

    def _require_gradients(self) -> None:
        if not (names := self.lesson.never_reached):
            return
        if any(x is step_activation for _, _, x in self.model.fields()):
            why = (
                "The step activation is flat on both sides of its jump, so a small change in a weight "
                "changes nothing, and there is no downhill to follow. Use sigmoid, a smooth step."
            )
        elif self._has_own_code() and self.steps < min(PATIENCE, self.total_steps):
            return
        else:
            why = (
                "Either the output does not depend on it, or the way there leads through a comparison "
                "or gn.stop_gradient, which have no slope. To leave it as it is, list it in `freeze`."
            )
        raise GlassnetError(f"No gradient reaches {', '.join(sorted(names)[:4])}. {why}")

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
        self.position = Position(self.steps)
        return True

    def validate(self) -> dict[str, float]:
        """The cost, and the accuracy or R², on the examples that were kept aside."""
        batches = list(self.feed.validation_rows(last=self.finished))
        if not batches:
            return {}
        check, key = self._programs()[1], self._keys(np.array([-1])).reshape(())
        results = [check({"rows": rows, "key": key}) for rows in batches]
        costs = [result["cost"] for result in results]
        sizes = list(map(len, batches))
        found = {"cost": float(np.average(costs, weights=sizes))}
        if self.feed.score_name:
            outputs = np.concatenate([result["outputs"] for result in results])
            found[self.feed.score_name] = self.feed.score(outputs, np.concatenate(batches))
        return found
