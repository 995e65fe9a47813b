"""Modules: the parts that models are built from. A module's array fields are its parameters."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.names import active_path
from glassnet.core.primitive import FLOAT32, FLOAT64
from glassnet.core.tape import Array, DType, using
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError, look_up

# A NumPy array that you can read and change. While a model runs, a tensor stands in for it.
Parameter = Any


class Module:
    """Subclass it, keep arrays and other modules in fields, and write `forward`.

    A field that starts with an underscore is a constant: it is not trained or saved.

    >>> class Scale(Module):
    ...     def __init__(self, size):
    ...         self.gain = np.full(size, 2.0)
    ...     def forward(self, x):
    ...         return x * self.gain
    >>> Scale(2)([1, 3]).tolist()
    [2.0, 6.0]
    """

    dtype: DType = FLOAT32
    end_axes = ("input", "output")  # what the last axes of its input and its output run over
    _path: str | None = None  # set only on the copy that runs

    def forward(self, *inputs: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a `forward` method.")

    def __call__(self, x: Operand, *more: Any, **options: Any) -> Tensor:
        running = self if self._path is not None else self.bound()
        with using(active_path, running._path or ""):
            result: Tensor = running.forward(self.accept(x), *more, **options)
        return result

    def accept(self, x: Operand) -> Tensor:
        """Turn what a caller passed into this module's input."""
        return x if isinstance(x, Tensor) else Tensor.of(finite_numbers("input", x, self.dtype))

    def __setattr__(self, field: str, value: Any) -> None:
        old = self.__dict__.get(field)
        if isinstance(value, Tensor) and self._path is None:
            value = np.asarray(value)
        if field.startswith("_") or value is None:
            pass
        elif isinstance(old, np.ndarray):  # a parameter, set by hand
            value = finite_numbers(field, value, self.dtype)
            if value.shape != old.shape:
                raise GlassnetError(f"{field} must have shape {old.shape}, not {value.shape}.")
        elif isinstance(value, np.ndarray) and value.dtype in (FLOAT64, np.int64):
            value = value.astype(self.dtype)
        super().__setattr__(field, value)

    def fields(self, path: str = "") -> Iterator[tuple[str, Module, str, Any]]:
        """(full name, owner, field, value) for everything in this module and the ones inside it."""
        for field, value in vars(self).items():
            if field.startswith("_"):
                continue
            for name, item in _items(path + field, value):
                yield name, self, field, item
                if isinstance(item, Module):
                    yield from item.fields(name + ".")

    def parameters(self) -> dict[str, Array]:
        """Every parameter by name. An array that two parts share is listed once."""
        found: dict[int, tuple[str, Array]] = {}
        for name, _, _, value in self.fields():
            if isinstance(value, np.ndarray):
                found.setdefault(id(value), (name, value))
        return dict(found.values())

    def count_parameters(self) -> int:
        return sum(array.size for array in self.parameters().values())

    def set_parameters(self, arrays: dict[str, Array]) -> None:
        """Swap in these arrays, by name, just as they are."""
        current = self.parameters()
        new = {id(look_up("parameter", name, current)): array for name, array in arrays.items()}
        for _, owner, field, _ in list(self.fields()):
            vars(owner)[field] = _mapped(vars(owner)[field], "", lambda _, x: new.get(id(x), x))

    def bound(self, tensor_for: Callable[[str, Array], Tensor] = lambda _, x: Tensor.of(x)) -> Self:
        """A copy for one run: its parameters are tensors, and each part knows its own name."""
        done: dict[int, Any] = {}

        def bind(name: str, value: Any) -> Any:
            if id(value) not in done:
                if isinstance(value, np.ndarray):
                    done[id(value)] = tensor_for(name, value)
                elif isinstance(value, Module):
                    done[id(value)] = twin = copy.copy(value)
                    twin._path = path = name + "." if name else ""
                    for field, inner in vars(value).items():
                        if not field.startswith("_"):
                            vars(twin)[field] = _mapped(inner, path + field, bind)
            return done.get(id(value), value)

        running: Self = bind("", self)
        return running

    def with_parameters(self, arrays: dict[str, Array]) -> Self:
        """A copy that has these arrays, and shares the rest with the original."""
        shared = [value for *_, value in self.fields() if not isinstance(value, Module)]
        twin = copy.deepcopy(self, {id(value): value for value in shared})
        twin.set_parameters(arrays)
        return twin

    def astype(self, dtype: DTypeLike) -> Self:
        """A copy that holds its parameters, and calculates, in float32 or float64."""
        wide = precision(dtype)
        twin = self.with_parameters({name: x.astype(wide) for name, x in self.parameters().items()})
        for _, owner, _, _ in list(twin.fields()):
            owner.dtype = wide
        return twin


def _items(name: str, value: Any) -> list[tuple[str, Any]]:
    if type(value) not in (list, tuple, dict):
        return [(name, value)]
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return [item for key, inner in pairs for item in _items(f"{name}.{key}", inner)]


def _mapped(value: Any, name: str, change: Callable[[str, Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _mapped(inner, f"{name}.{key}", change) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(x, f"{name}.{i}", change) for i, x in enumerate(value))
    return change(name, value)


def precision(dtype: DTypeLike) -> DType:
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise GlassnetError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


def finite_numbers(what: str, values: Any, dtype: DTypeLike) -> Array:
    """A fresh array of these values, or an error that points at the first bad one."""
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        detail = "" if "inhomogeneous" in str(error) else f" ({error})"
        raise GlassnetError(
            f"The {what} must be numbers, in rows of equal length{detail}."
        ) from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise GlassnetError(
            f"The {what} holds {array[tuple(place)]} at position {place}. Every number must be finite."
        )
    return array
