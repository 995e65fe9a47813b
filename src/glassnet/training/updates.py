"""The paperwork of an optimizer's step: pairing weights with gradients, and keeping its memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from glassnet.core import fields
from glassnet.core.arrays import numbers
from glassnet.core.grad import Gradients, is_collection
from glassnet.core.module import Module
from glassnet.core.parameter import Joined, Parameter, Statistic
from glassnet.core.primitive import FLOAT32, FLOAT64
from glassnet.core.tape import Array, DType, Shape, active_tape, taping, using
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.engines.compiling import Compiled
from glassnet.engines.program import on_one_core
from glassnet.errors import GlassnetError, look_up

if TYPE_CHECKING:
    from glassnet.training.optimizers import Optimizer


WELL_UNDER_WAY = 100  # steps


@dataclass
class Memory:
    steps: int = 0
    arrays: dict[str, Statistic] = field(default_factory=dict)
    # The models and arrays that they are about.
    owners: dict[str, Any] = field(default_factory=dict)
    schedule: Callable[[Array], Array] | None = None  # a trainer's: each step's share of the rate

    streak: int = 0  # steps since the plan for them last had to be made
    compiled: Compiled | None = None

    def quickest(self, step: Any, model: Any, gradients: Any, is_simple: bool) -> Any:
        """NumPy goes through the weights a dozen times. So once a loop is well under way, the step of
        an optimizer of ours is compiled, which gives the same numbers in one pass."""
        # A trainer has an engine of its own.
        is_by_hand = self.schedule is None and not active_tape.get()
        if (
            not (is_by_hand and self.arrays and type(gradients) is Gradients)
            or gradients.mode_was_assumed
        ):
            return step(model, gradients)
        self.streak += 1
        if self.streak < WELL_UNDER_WAY or not is_simple:
            return step(model, gradients)
        self.compiled = fast = self.compiled or Compiled(step, None)
        before, token = fast.latest, on_one_core.set(True)
        try:
            return fast(model, gradients)
        finally:
            on_one_core.reset(token)
            self.streak *= before in (None, fast.latest)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"compiled": None}

    def room_for(
        self, optimizer: Optimizer, name: str, shape: Shape, dtype: DType
    ) -> dict[str, Statistic]:
        found = {}
        for key in optimizer.remembers(name, shape):
            if (array := self.arrays.get(label := f"{name}/{key}")) is None:
                with using(active_tape, None):
                    array = self.arrays[label] = Statistic(np.zeros(shape, dtype), dtype)
            if array.shape != shape:
                raise _another_owner()
            found[key] = array
        return found


def _another_owner() -> GlassnetError:
    return GlassnetError(
        "This optimizer remembers the gradients of another model or value. Make a new optimizer for "
        "each, or step them together: optimizer.step([a, b], gradients). To alter an array between "
        "steps, change it in place: x[...] = np.clip(x, 0, 1)."
    )


class Update:
    """A `with` block for one step. `weights` and `gradients` are by name, ready for arithmetic.

    They are tensors if a tape is open. Otherwise they are the arrays themselves, which is quicker.
    """

    def __init__(self, optimizer: Optimizer, subject: Any, gradients: Any) -> None:
        self._optimizer, self._subject = optimizer, subject
        self.weights: dict[str, Any] = {}
        self.gradients: dict[str, Any] = {}
        self._owners: dict[str, Any] = {}
        self._first_names: dict[int, str] = {}
        self._lent: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._pair("", subject, gradients)
        is_ours = type(optimizer).__module__.startswith("glassnet.")
        is_narrow = any(x.dtype.itemsize < 4 for x in self.weights.values())
        self._block = (
            taping(keep_steps=False) if active_tape.get() or is_narrow or not is_ours else None
        )

    def _pair(self, path: str, subject: Any, gradients: Any) -> None:
        if getattr(gradients, "mode_was_assumed", False):
            raise GlassnetError(
                "This model behaves differently while it learns, as dropout and batch norm do, and these "
                "gradients were taken without saying which is meant. Take them inside `with gn.training_mode():`, "
                "or `with gn.testing_mode():` to keep it as it is when it answers."
            )
        if isinstance(subject, Module) or is_collection(subject):
            is_named = isinstance(subject, Module | Mapping)
            if not isinstance(gradients, Mapping if is_named else list | tuple) or not (
                is_named or len(gradients) == len(subject)
            ):
                raise GlassnetError(
                    "Give the model first, and then its gradients as gn.grad gave them: optimizer.step(model, gradients)."
                )
            if not isinstance(subject, Module):
                for key, gradient in fields.contents(gradients):
                    inner = look_up("entry", key, subject) if is_named else subject[key]
                    self._pair(f"{path}{key}.", inner, gradient)
                return
            arrays, self._owners[path] = subject.named_arrays(), subject
            for name, gradient in fields.contents(gradients):
                self._add(path + name, look_up("parameter", name, arrays), gradient)
        else:
            subject = subject.parameter if type(subject) is Joined else subject
            self._owners[path] = subject
            if isinstance(subject, np.ndarray) and subject.dtype.kind in "biu":
                raise GlassnetError(
                    "An array of whole numbers cannot take small steps. Make it with floats."
                )
            is_array = isinstance(subject, np.ndarray | Tensor)
            self._add(
                path[:-1], subject if is_array else numbers("value", subject, float), gradients
            )

    def _add(self, name: str, weight: Any, gradient: Any) -> None:
        if not isinstance(gradient, (np.ndarray, Tensor)):
            gradient = numbers("gradient", gradient)
        if gradient.shape != weight.shape:
            raise GlassnetError(
                f"{name or 'The value'} has shape {weight.shape}, but its gradient has {gradient.shape}."
            )
        if isinstance(weight, Parameter) and self._first_names.setdefault(id(weight), name) != name:
            return  # two models share it, and each has been given its whole gradient
        self.weights[name], self.gradients[name] = weight, gradient

    def __enter__(self) -> Self:
        memory = self._optimizer.memory
        for path, owner in self._owners.items() if memory.arrays else ():
            if not _is_the_same(memory.owners.get(path, owner), owner) or path not in memory.owners:
                raise _another_owner()
        if self._block:
            self._block.__enter__().depends_on(self._optimizer)
        for name, weight in self.weights.items():
            dtype = FLOAT64 if weight.dtype == FLOAT64 else FLOAT32
            if self._block:
                self.weights[name] = as_tensor(weight, dtype)
                self.gradients[name] = as_tensor(self.gradients[name], dtype).astype(dtype)
                continue
            if isinstance(weight, Parameter):
                weight.will_change()
            self.weights[name] = (
                getattr(weight, "numbers", None)
                if getattr(weight, "is_live", False)
                else np.asarray(weight)
            )
            self.gradients[name] = np.asarray(self.gradients[name], dtype)
        return self

    def rate_and_factors(self) -> list[Any]:
        optimizer = self._optimizer
        if not self._block:
            return _upcoming(optimizer, 1)[0].tolist()  # type: ignore[no-any-return]
        self._block.tape.undo.append(
            partial(setattr, optimizer.memory, "steps", optimizer.memory.steps)
        )
        dtype = FLOAT64 if any(x.dtype == FLOAT64 for x in self.weights.values()) else FLOAT32
        shape = (1 + len(optimizer.factors(np.ones(1))),)
        return list(self._block.tape.varying(partial(_upcoming, optimizer), shape, dtype))

    def memory(self, name: str) -> dict[str, Any]:
        weight = self.gradients[name]
        found = self._optimizer.memory.room_for(self._optimizer, name, weight.shape, weight.dtype)
        places = {key: x.on_tape() if self._block else x.numbers for key, x in found.items()}
        self._lent.append((places, lent := dict(places)))
        return lent

    def __exit__(self, error: object, *details: object) -> None:
        try:
            if error is None:
                self._write_back()
        finally:
            if self._block:
                self._block.__exit__(error, *details)

    def _write_back(self) -> None:
        for places, lent in self._lent:
            for key, place in places.items():
                if lent[key] is not place:
                    place[...] = lent[key]
        self.result = self._rebuilt("", self._subject)
        self._optimizer.memory.owners = self._owners

    def _rebuilt(self, path: str, subject: Any) -> Any:
        if isinstance(subject, Module) or (path not in self._owners and not is_collection(subject)):
            return subject
        if is_collection(subject):
            new = {key: self._rebuilt(f"{path}{key}.", x) for key, x in fields.contents(subject)}
            return fields.with_changes(subject, new)
        if isinstance(subject, Parameter | Joined):
            return subject
        new = self.weights[path[:-1]]
        if isinstance(subject, Tensor | np.ndarray | list):
            if isinstance(subject, list):
                subject[:] = new.tolist()
            elif new is not subject:
                subject[...] = new
            return subject
        is_plain = self._block is None or self._block.is_outermost
        self._owners[path] = number = np.array(new)[()] if is_plain else new
        return number


def _is_the_same(before: Any, now: Any) -> bool:
    if before is now or isinstance(before, Tensor) or isinstance(now, Tensor):
        return True
    return (
        not isinstance(before, Module)
        and not isinstance(now, Module)
        and np.array_equal(before, now)
    )


def _upcoming(optimizer: Optimizer, count: int) -> Array:
    """For each of the next steps, the rate and the optimizer's factors."""
    memory = optimizer.memory
    first, memory.steps = memory.steps, memory.steps + count
    if memory.schedule is None and count == 1:
        return np.array([[optimizer.rate, *optimizer.factors(first + 1)]], float)
    steps = np.arange(first, first + count)
    rates = optimizer.rate * (memory.schedule(steps) if memory.schedule else np.ones(count))
    return np.array([rates, *optimizer.factors(steps + 1)]).T
