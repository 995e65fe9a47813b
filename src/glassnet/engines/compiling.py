"""`gn.compile`, and telling which code has to run at every step."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import numpy as np

from glassnet import engines
from glassnet.core.grad import alike, as_numpy, is_collection, mapped
from glassnet.core.modes import active_mode
from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.core.tape import Array, active_tape, current_tape
from glassnet.core.tensor import Tensor
from glassnet.engines.captured import CapturedProgram, Ready
from glassnet.engines.settings import Settings

PLANS_KEPT = 32
DATA = (np.ndarray, Tensor, np.generic, int, float, str, list, tuple, dict)  # others go by identity


def compile(function: Callable[..., Any], engine: str | None = None) -> Compiled:
    """The same function, without Python in its steps. It returns NumPy arrays for tensors.

    You promise that it depends only on its arguments and on parameters. It runs once for each set of
    shapes, and later calls repeat its arithmetic alone: not its prints, counters or own random draws.

    >>> print(compile(lambda x: (x * x).sum())(np.array([3.0, 4.0])))
    25.0
    """
    return Compiled(function, engine)


@dataclass(frozen=True)
class _Slot:
    """Stands for the array with this name."""

    name: str


class _ChangesItsArguments(Exception):
    pass


class Compiled:
    bookkeeping = ("_plans", "_engine", "_lock", "_fixes_numbers", "_latest", "_why_plain")

    def __init__(self, function: Callable[..., Any], engine: str | None) -> None:
        update_wrapper(self, function, updated=())
        self._function, self._engine = function, engines.chosen(engine)
        self._plans: dict[Hashable, tuple[Ready, Any, Any]] = {}
        self._lock = threading.RLock()
        # If it counts or branches with plain numbers, each value gets its own plan.
        self._fixes_numbers = False
        self._latest: Ready | None = None
        self._why_plain = (
            "this engine runs every step on NumPy" if self._engine == "numpy" else None
        )

    def __get__(self, instance: object, _: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __deepcopy__(self, _: object) -> Compiled:
        return self

    @property
    def latest(self) -> Ready | None:
        """The plan that ran last."""
        return self._latest

    def source(self) -> str:
        """The code that was generated for the latest call."""
        if self._why_plain or not self._latest or not self._latest.executable:
            return f"# Nothing was generated: {self._why_plain or 'it has not been called yet'}."
        return self._latest.executable.source()

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if active_tape.get():  # it is part of something larger
            return self._function(*inputs, **options)
        if self._why_plain:
            return self._plainly(inputs, options)
        arrays: dict[str, Array] = {}
        mode = active_mode.get()
        key = (
            mode and mode.is_training,
            self._key(inputs, arrays),
            (options and self._key(options, arrays)) or (),
        )
        with self._lock:
            ready, form, _ = self._plans.get(key) or (None, None, None)
            if ready and ready.settings and ready.settings.still_hold():
                if _overlap(arrays, ready.script.results):
                    return self._plainly(inputs, options)
                self._latest = ready
                return _filled(form, ready(arrays, 1))
            if self._fixes_numbers and len(self._plans) >= PLANS_KEPT:
                return self._plainly(inputs, options)
            return self._first_call(key, (inputs, options), arrays)

    def _plainly(self, inputs: Any, options: Any) -> Any:
        return mapped(as_numpy, self._function(*inputs, **options))

    def _is_number(self, value: Any) -> bool:
        is_single = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        is_list = type(value) is list and not is_collection(value) and _are_numbers(value)
        return (is_single or is_list) and not self._fixes_numbers

    def _key(self, value: Any, arrays: dict[str, Array]) -> Any:
        """What a plan depends on. Arrays and numbers go into `arrays` instead."""
        kind = type(value)
        if kind is np.ndarray:
            arrays[str(len(arrays))] = value
            return value.shape, value.strides, value.dtype, value.flags.writeable
        if kind is tuple:
            return kind, *[self._key(inner, arrays) for inner in value]
        if not issubclass(kind, DATA):
            return id(value)
        if isinstance(value, Parameter) and value.is_live:
            return id(value.whole), value.origin and (value.shape, value.strides, value.ctypes.data)
        if isinstance(value, np.ndarray | Tensor) or self._is_number(value):
            array = arrays[str(len(arrays))] = np.asarray(value)
            return array.shape, array.strides, array.dtype
        if isinstance(value, list | tuple):
            return type(value), *[self._key(inner, arrays) for inner in value]
        if isinstance(value, dict):
            return dict, *[(name, self._key(inner, arrays)) for name, inner in value.items()]
        return kind, value

    def _with_tensors(self, value: Any, tensors: Any) -> Any:
        """The arguments again, in the order of `_key`."""
        if isinstance(value, Parameter) and value.is_live:
            return value.on_tape()
        if isinstance(value, np.ndarray | Tensor) or self._is_number(value):
            return next(tensors)
        if isinstance(value, list | tuple):
            return alike(value, [self._with_tensors(x, tensors) for x in value])
        if isinstance(value, dict):
            return alike(value, [self._with_tensors(x, tensors) for x in value.values()])
        current_tape().depends_on(value)
        return value

    def _first_call(self, key: Hashable, call: Any, arrays: dict[str, Array]) -> Any:
        if not all(
            x.dtype.isnative and x.dtype.kind in "biuf" and x.itemsize <= 8 for x in arrays.values()
        ):
            return self._plainly(*call)
        form: Any = None
        has_numbers = any(map(self._is_number, _arguments(call)))
        theirs = {id(x) for x in _arguments(call)}

        def function(given: dict[str, Tensor]) -> dict[str, Tensor]:
            nonlocal form
            before = {name: x.node for name, x in given.items()}
            inputs, options = self._with_tensors(call, iter(given.values()))
            containers = Settings()
            containers.add((inputs, options), deep=False)
            result = self._function(*inputs, **options)
            changed = [n for n, x in given.items() if x.node is not before[n]]
            if not containers.still_hold() or any(
                arrays[n].ndim and id(arrays[n]) not in theirs for n in changed
            ):
                raise _ChangesItsArguments
            results = {n: given[n] for n in changed if id(arrays[n]) in theirs}
            if _overlap(arrays, results):
                raise _ChangesItsArguments
            for name in results:
                arrays[name][...] = arrays[name]  # NumPy objects now if it is read-only

            def slot(value: Any) -> Any:
                if not isinstance(value, Tensor):
                    return value
                results[name := f"result {len(results)}"] = value
                return _Slot(name)

            form = mapped(slot, result)
            return results

        program = engines.program(function, self._engine)
        assert isinstance(program, CapturedProgram)
        try:
            results, ready = program.first_call(arrays)
        except _ChangesItsArguments:  # it has changed only copies of them
            self._give_up(
                "it changes a list, dictionary, tensor or twice-given array among its arguments"
            )
            return self(*call[0], **call[1])
        except (TypeError, AttributeError):
            if not has_numbers:
                raise
            self._fixes_numbers = True  # a tensor cannot stand in for every use of a number
            return self(*call[0], **call[1])
        if ready:
            objects = [x for x in _arguments(call) if type(x) is not np.ndarray]
            self._plans[key], self._latest = (ready, form, objects), ready  # their ids stay taken
            if len(self._plans) > PLANS_KEPT:
                del self._plans[next(iter(self._plans))]
        elif has_numbers:
            self._fixes_numbers = True
        else:
            self._give_up(program.why_plain)
        return _filled(form, results)

    def _give_up(self, why: str | None) -> None:
        self._why_plain, name = why, getattr(self, "__name__", "This function")
        logging.getLogger("glassnet").warning(f"{name} is not compiled, because {why}.")


def _overlap(arrays: dict[str, Array], results: Container[str]) -> bool:
    """Whether an argument that is written to is, in part, another argument too."""
    written = [name for name in arrays if name in results]
    return any(
        name != other and np.may_share_memory(arrays[name], x)
        for name in written
        for other, x in arrays.items()
    )


def _are_numbers(values: list[Any]) -> bool:
    try:
        return np.asarray(values).dtype.kind in "iuf" and bool(values)
    except ValueError:
        return False


def _arguments(value: Any) -> list[Any]:
    if isinstance(value, dict | tuple) or (isinstance(value, list) and is_collection(value)):
        return [
            x
            for inner in (value.values() if isinstance(value, dict) else value)
            for x in _arguments(inner)
        ]
    return [value]


def _filled(form: Any, results: dict[str, Array]) -> Any:
    if type(form) is _Slot:
        return results[form.name][()]
    if isinstance(form, dict | list | tuple):
        return mapped(partial(_filled, results=results), form)
    return form.copy() if type(form) is np.ndarray else form


def is_own(code: Any, trusting: bool = True) -> bool:
    """Whether a model, activation, cost or optimizer runs Python from outside glassnet, which may do
    anything. With `trusting`, what was given to `gn.compile` does not count."""
    if isinstance(code, Module):
        held = [
            (owner, x) for _, owner, x in code.fields() if callable(x) and not isinstance(x, Module)
        ]
        parts = {id(part): part for part in code.named_parts().values()}
        promised = {
            key for key, x in parts.items() if trusting and isinstance(type(x).forward, Compiled)
        }
        classes = [type(part) for key, part in parts.items() if key not in promised]
        functions = [
            x
            for owner, x in held
            if id(owner) not in promised and x is not getattr(owner, "cost", None)
        ]
        return any(
            is_own(x, trusting) for x in [*classes, *(c.forward for c in classes), *functions]
        )
    code = getattr(code, "__func__", code)
    if isinstance(code, Compiled):
        return not trusting
    if isinstance(code, partial):
        return is_own(code.func, trusting)
    home = (
        getattr(code, "__globals__", {}).get("__name__") or getattr(code, "__module__", None) or ""
    )
    is_ours = isinstance(code, np.ufunc) or home.startswith("glassnet.")
    return not is_ours or (hasattr(code, "__wrapped__") and is_own(code.__wrapped__, trusting))
