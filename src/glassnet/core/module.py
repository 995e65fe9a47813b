"""Modules: the parts that models are built from. A module's float arrays are its parameters."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core import crossing, fields
from glassnet.core.arrays import finite_numbers, numbers, precision, require_finite
from glassnet.core.names import active_watch
from glassnet.core.parameter import Joined, Parameter, Statistic
from glassnet.core.primitive import FLOAT32, FLOAT64, INT64, is_float
from glassnet.core.tape import DType, Tape, active_tape, taping
from glassnet.core.tensor import Operand, Tensor
from glassnet.core.views import View
from glassnet.errors import GlassnetError, look_up

_MAY_BE_ADOPTED = (np.ndarray, *fields.STANDARD)
running: ContextVar[Module | None] = ContextVar("running", default=None)


class Module:
    """Subclass it, keep arrays and other modules in fields, and write `forward`.

    Arrays of whole numbers, and fields that start with an underscore, are not trained.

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
    cost: Any = None  # the one that it was last trained with
    takes_ids = True  # if not, whole numbers become floats on their way in
    bookkeeping: tuple[str, ...] = ("_about", "cost")  # fields that play no part in `forward`

    def __new__(cls, *_: Any, **__: Any) -> Self:
        module = super().__new__(cls)
        vars(module)["_about"] = {}
        return module

    def forward(self, *inputs: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a `forward` method.")

    def __call__(self, x: Operand, *more: Any, **options: Any) -> Tensor:
        if running.get() is not None:
            return self._run(x if isinstance(x, Tensor) else self.accept(x), more, options)
        with taping(keep_steps=False):
            result = self._run(self.accept(x), more, options)
            is_parameter = type(result.whole if type(result) is View else result) is Joined
            return result.copy() if is_parameter else result

    def _run(self, x: Tensor, more: tuple[Any, ...], options: dict[str, Any]) -> Tensor:
        if (tape := active_tape.get()) and tape.shapes_only:
            tape.depends_on(self)
        token = running.set(self)
        try:
            if watch := active_watch.get():
                with watch.inside(self, x) as call:
                    result = call.output = self.forward(x, *more, **options)
            else:
                result = self.forward(x, *more, **options)
        finally:
            running.reset(token)
        if result is None:
            raise GlassnetError(f"{type(self).__name__}.forward returned nothing.")
        is_plain = isinstance(result, (np.ndarray, np.generic, float))
        return Tensor(result, self.dtype) if is_plain else result

    def accept(self, x: Any) -> Tensor:
        """Turn what a caller passed into this module's input."""
        tape = active_tape.get()
        if (tensor := crossing.joined(x, tape)) is None:
            array = numbers("input", x)
            dtype = INT64 if array.dtype.kind in "iu" and self.takes_ids else self.dtype
            is_narrowed = array.dtype == FLOAT64 != dtype  # which may overflow
            tensor = Tensor(numbers("input", array, dtype) if is_narrowed else array, dtype)
        if tensor.node.primitive is None and is_float(tensor.dtype):
            tensor = (tape or Tape()).check(tensor, require_finite, "input")
        is_ready = tensor.dtype == self.dtype or (tensor.dtype.kind == "i" and self.takes_ids)
        # No weights set the precision.
        if is_ready or (tensor.dtype == FLOAT64 and not self.named_arrays()):
            return tensor
        return tensor.astype(self.dtype)

    def __getattribute__(self, field: str) -> Any:
        """While a tape is open, a parameter is handed out as a tensor."""
        value = object.__getattribute__(self, field)
        if isinstance(value, Parameter) and (tape := active_tape.get()):
            if tape.shapes_only:
                tape.depends_on(self)
            return value.on_tape()
        return value

    def __setattr__(self, field: str, value: Any) -> None:
        old = vars(self).get(field)
        if type(value) is Joined and (value.era == value.parameter.era or not active_tape.get()):
            value = value.parameter
        if isinstance(old, Parameter) and value is not None:
            value = self._in_place_of(old, field, value)
        elif not field.startswith("_") and running.get() is not self:
            if isinstance(value, Tensor) and not active_tape.get():
                value = np.asarray(value)
            value = self._adopted(value)
            inner = (
                [x for _, x in fields.contents(value)]
                if isinstance(value, fields.STANDARD)
                else [value]
            )
            if any(isinstance(x, Module) and x.dtype == FLOAT64 for x in inner):
                self.dtype = FLOAT64
        object.__setattr__(self, field, value)

    def _in_place_of(self, old: Parameter, field: str, value: Any) -> Parameter:
        """Another parameter is shared from now on. Plain numbers make a new one."""
        is_parameter = isinstance(value, Parameter) and value.is_live
        if not is_parameter and not isinstance(value, Tensor):
            value = finite_numbers(field, value, self.dtype)
        if value.shape != old.shape:
            raise GlassnetError(f"{field} must have shape {old.shape}, not {value.shape}.")
        if is_parameter and (value is old or value.whole is not old.whole):
            return value  # type: ignore[no-any-return]
        if active_tape.get():  # the tape knows the parameter by its identity, so that stays
            if old.origin:
                old[...] = value
            else:
                Joined(old).replace(value)
            return old
        return type(old)(finite_numbers(field, value, self.dtype), self.dtype)

    def _adopted(self, value: Any) -> Any:
        """A float array as a parameter, and a standard container with its float arrays so changed."""
        if isinstance(value, np.ndarray):
            if not is_float(value.dtype) or (isinstance(value, Parameter) and value.is_live):
                return value
            parameter = Parameter(value, self.dtype)
            parameter.copied_from = value
            return parameter
        if not isinstance(value, fields.STANDARD):
            return value
        pairs = [
            (key, x) for key, x in fields.public(value) if issubclass(type(x), _MAY_BE_ADOPTED)
        ]
        changes = {key: new for key, x in pairs if (new := self._adopted(x)) is not x}
        return fields.with_changes(value, changes) if changes else value

    def fields(self) -> list[tuple[str, Module, Any]]:
        """(full name, the module that it is in, value) for all that this module and its parts hold."""
        found: list[tuple[str, Module, Any]] = []
        seen = {id(self)}

        def look(pairs: Any, owner: Module, path: str, are_fields: bool) -> None:
            for key, value in pairs:
                if are_fields and key[0] == "_":
                    continue
                kind = type(value)
                if kind in fields.PLAIN or kind is Parameter:
                    found.append((f"{path}{key}", owner, value))
                    continue
                if are_fields and issubclass(kind, fields.STANDARD):  # it may have grown
                    value = vars(owner)[key] = owner._adopted(value)
                found.append((name := f"{path}{key}", owner, value))
                if id(value) not in seen:
                    seen.add(id(value))
                    if issubclass(kind, Module):
                        look(vars(value).items(), value, name + ".", True)
                    else:
                        look(fields.public(value), owner, name + ".", False)

        look(vars(self).items(), self, "", True)
        return found

    def named_parts(self) -> dict[str, Module]:
        """This module, whose name is empty, and each one inside it."""
        found = {id(x): (name, x) for name, _, x in self.fields()[::-1] if isinstance(x, Module)}
        return {"": self} | dict(reversed([pair for pair in found.values() if pair[1] is not self]))

    def named_arrays(self) -> dict[str, Parameter]:
        """Every parameter and statistic by name. One that two parts share is listed once."""
        names: dict[int, tuple[str, Parameter]] = {}
        views = []
        for name, _, x in self.fields():
            if isinstance(x, Parameter) and x.is_live:
                if x.copied_from is not None:
                    self._swap(_made_from_one_array([x for *_, x in self.fields()]))
                    return self.named_arrays()
                if x.origin:  # a view counts as the parameter that it is a view of
                    views.append((name, x.whole))
                elif id(x) not in names:
                    names[id(x)] = name, x
        for name, x in views:
            names.setdefault(id(x), (name, x))
        return dict(names.values())

    def parameters(self) -> dict[str, Any]:
        """The arrays that training changes, by name."""
        found = {name: x for name, x in self.named_arrays().items() if not isinstance(x, Statistic)}
        if tape := active_tape.get():
            tape.depends_on(self)
            return {name: x.on_tape() for name, x in found.items()}
        return found

    def count_parameters(self) -> int:
        return sum(x.size for x in self.named_arrays().values() if not isinstance(x, Statistic))

    def set_parameters(self, values: Mapping[str, Any]) -> None:
        """Write these numbers into the parameters or statistics with these names."""
        arrays = self.named_arrays()
        new = {name: np.array(x) for name, x in values.items()}
        for name, x in new.items():
            if x.shape != (shape := look_up("parameter", name, arrays).shape):
                raise GlassnetError(f"{name} must have shape {shape}, not {x.shape}.")
        for name, x in new.items():
            arrays[name][...] = x

    def _swap(self, new: dict[int, Parameter]) -> None:
        """Put other parameters in the places of those with these ids."""

        def swapped(value: Any) -> Any:
            if not isinstance(value, fields.STANDARD):
                return new.get(id(value), value)
            return fields.with_changes(value, {k: swapped(x) for k, x in fields.public(value)})

        for part in self.named_parts().values() if new else ():
            vars(part).update({key: swapped(value) for key, value in fields.public(part)})

    def with_parameters(self, change: Callable[[Parameter], Parameter]) -> Self:
        """A copy with `change(parameter)` in each one's place."""
        return copy.deepcopy(self, {id(x): change(x) for x in self.named_arrays().values()})

    def astype(self, dtype: DTypeLike) -> Self:
        """A copy that holds its parameters, and calculates, in float32 or float64."""
        wide = precision(dtype)
        twin = self.with_parameters(lambda x: type(x)(x.numbers, wide))
        for part in twin.named_parts().values():
            part.dtype = wide
        return twin

    @classmethod
    def of(cls, **held: Any) -> Self:
        """A part that holds exactly these things, for example weights that come from a file."""
        part = cls.__new__(cls)
        vars(part).update(held)
        return part

    @property
    def about(self) -> dict[str, Any]:
        """What its numbers mean, as learnt from the data: class names, image shape, data set."""
        about: dict[str, Any] = vars(self)["_about"]
        return about


def _made_from_one_array(values: list[Any]) -> dict[int, Parameter]:
    """Parts that were given the very same array share it, although each has taken a copy."""
    parameters = [x for x in values if isinstance(x, Parameter) and x.is_live]
    first: dict[int, Parameter] = {}
    twins = {}
    for x in parameters:
        if x.copied_from is not None:
            earlier = first.setdefault(id(x.copied_from), x)
            if earlier is not x and np.array_equal(earlier.numbers, x.numbers):
                twins[id(x)] = earlier
    for x in parameters:
        x.copied_from = None
    return twins
