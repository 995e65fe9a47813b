"""Parameters: NumPy arrays that join the tape while one is open, however code has reached them."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core import numpy_calls
from glassnet.core.arrays import aligned_zeros
from glassnet.core.primitive import FLOAT32
from glassnet.core.tape import Array, Node, active_tape, current_tape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError


class Parameter(np.ndarray[Any, Any]):
    """An array that training changes in place. A module's float arrays become these by themselves.

    A slice or transpose of one is still that parameter. A copy, or the result of arithmetic, is a
    plain array.

    >>> w = Parameter([1, 2])
    >>> w[1:] += 1
    >>> w.tolist(), type(w * 2).__name__
    ([1.0, 3.0], 'ndarray')
    """

    numbers: Array  # the same memory as a plain array
    is_live = False  # NumPy also makes instances that belong to no parameter
    origin: tuple[Parameter, str, tuple[Any, ...]] | None = None  # for a view: of what, and how
    copied_from: Array | None = None
    era = 0  # counts the times that its field was assigned while a tape was open
    loans: tuple[weakref.ref[Loan], ...] = ()

    def __new__(cls, values: ArrayLike, dtype: DTypeLike = np.float32) -> Self:
        numbers = aligned_zeros(np.shape(values), np.dtype(dtype))
        numbers[...] = values
        return cls.over(numbers)

    @classmethod
    def over(cls, numbers: Array) -> Self:
        """A parameter in this very memory, which may be a mapped file."""
        if tape := active_tape.get():
            tape.must_run()
        parameter = numbers.view(cls)
        parameter.numbers, parameter.is_live = numbers, True
        return parameter

    @property
    def whole(self) -> Parameter:
        return self.origin[0].whole if self.origin else self

    def on_tape(self) -> Tensor | None:
        if not self.is_live:
            return None
        if self.origin is None:
            return Joined(self)
        source, method, arguments = self.origin
        return _call(source.on_tape(), method, arguments)  # type: ignore[no-any-return]

    def overwrite(self, values: Any, index: Any = ...) -> None:
        """Every change comes by here. 8 or 16 bits may be too few for it, and then it is refused."""
        numbers = _plain(self)
        if self.is_live and numbers.itemsize < 4:
            wide = np.asarray(values, FLOAT32)
            if not np.array_equal(wide.astype(numbers.dtype), wide, equal_nan=True):
                raise GlassnetError(
                    f"These weights are stored as {numbers.dtype}, which would round this change away. "
                    "Assign new ones, as in part.weight = part.weight + change, or load the model "
                    'with precision="float32".'
                )
        self.will_change()
        numbers[index] = values

    def will_change(self) -> None:
        for loan in (whole := self.whole).loans:
            if (borrower := loan()) is not None:
                borrower.recall(whole)

    # What follows makes NumPy's operations go to the tape, or else to the plain array.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _dispatch(ufunc if method == "__call__" else getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function.__name__ in VIEWING and not active_tape.get():
            return super().__array_function__(function, types, inputs, options)
        return _dispatch(function, inputs, options)

    def __getitem__(self, index: Any) -> Any:
        return self._through("__getitem__", index)

    def __setitem__(self, index: Any, values: Any) -> None:
        if self.is_live and active_tape.get():
            self.on_tape()[index] = values  # type: ignore[index]
        else:
            self.overwrite(values, index)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)

    def put(self, *arguments: Any, **options: Any) -> None:
        np.put(self, *arguments, **options)

    @property
    def flat(self) -> Any:
        if self.is_live and active_tape.get():
            return self.reshape(-1)
        self.will_change()
        return _plain(self).flat

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def __iter__(self) -> Any:
        return (self[row] for row in range(len(self)))

    def _through(self, method: str, /, *arguments: Any, **options: Any) -> Any:
        if self.is_live and active_tape.get():
            return _call(self.on_tape(), method, arguments, options)
        result = getattr(_plain(self), method)(*arguments, **options)
        if not (self.is_live and isinstance(result, np.ndarray | np.generic)):
            return result
        if np.may_share_memory(result, self.numbers) and result.dtype == self.dtype:
            view = type(self).over(result)  # type: ignore[arg-type]
            view.origin = (self, method, (*arguments, *options.values()))
            view.flags.writeable = self.flags.writeable and result.flags.writeable
            return view
        return _widened(result) if method == "__getitem__" else result

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __str__(self) -> str:
        return str(_plain(self))

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        if self.origin:
            return _call(*copy.deepcopy(self.origin, memo))
        if self.is_live and (tape := active_tape.get()):  # the copy depends on this one
            now = Joined(self).copy()
            tape.use(twin := type(self)(now.peek(), self.dtype)).now = now.node
            return twin
        numbers = np.array(_plain(self))
        if self.is_live and numbers.flags.c_contiguous:
            return type(self)(numbers, numbers.dtype)
        return self.over(numbers) if self.is_live else numbers

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.origin:
            return _call, self.origin
        return (self.over if self.is_live else np.asarray), (_plain(self),)


class Statistic(Parameter):
    """An array that a module keeps up to date itself, such as a running mean. It is saved with the
    model, and no optimizer touches it."""


VIEWING = {
    *"transpose swapaxes moveaxis reshape ravel squeeze expand_dims flip split array_split".split()
}
for _name in (
    "astype clip copy cumprod cumsum diagonal dot flatten item max mean min prod ravel repeat reshape "
    "round squeeze std sum swapaxes take tolist trace transpose var argmax argmin argsort any all "
    "nonzero __float__ __int__ __bool__"
).split():
    setattr(Parameter, _name, lambda self, *a, _name=_name, **k: self._through(_name, *a, **k))


def _call(target: Any, method: str, arguments: tuple[Any, ...], options: Any = None) -> Any:
    return getattr(target, method)(*arguments, **options or {})


def _plain(value: Any) -> Any:
    if isinstance(value, Parameter):
        return value.numbers if value.is_live else value.view(np.ndarray)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _widened(value: Any) -> Any:
    """Arithmetic in 16 bits would lose small changes."""
    is_narrow = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fV"
    return value.astype(FLOAT32) if is_narrow and value.itemsize < 4 else value


def _dispatch(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    def each(change: Callable[[Any], Any], value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(each(change, inner) for inner in value)
        return change(value) if isinstance(value, Parameter) else value

    def called(change: Callable[[Any], Any], given: dict[str, Any]) -> Any:
        return function(*each(change, inputs), **{k: each(change, x) for k, x in given.items()})

    if active_tape.get():
        return called(lambda x: x.on_tape() if x.is_live else _plain(x), options)
    options = dict(options)
    is_writer = function.__name__ in numpy_calls.WRITERS
    targets = inputs[0] if is_writer else options.get("out")
    target = targets[0] if isinstance(targets, tuple) else targets
    if not isinstance(target, Parameter):
        return called(
            lambda x: _widened(_plain(x)) if isinstance(function, np.ufunc) else _plain(x), options
        )
    if target.itemsize >= 4:
        target.will_change()
        called(_plain, options)
    else:
        wide = _plain(target).astype(FLOAT32)
        called(lambda x: wide if x is target else _widened(_plain(x)), options)
        target.overwrite(wide)
    return None if is_writer else target


class Joined(Tensor):
    """A parameter as a tensor: whatever value it has on the tape that is open."""

    __slots__ = ("era", "parameter")

    def __init__(self, parameter: Parameter) -> None:
        self.parameter, self.era = parameter, parameter.era

    @property
    def node(self) -> Node:  # type: ignore[override]
        if tape := active_tape.get():
            use = tape.uses.get(id(self.parameter)) or tape.use(self.parameter)
            return use.replaced.get(self.era, use.now) if use.replaced else use.now
        return Tensor.of(self.parameter.numbers).node

    def replace(self, values: Any) -> None:
        """After `old = self.w; self.w = values`, `old` still has the old numbers, as in NumPy."""
        use, new = current_tape().use(self.parameter), Tensor(values, self.dtype)
        use.replaced = (use.replaced or {}) | {self.parameter.era: use.now}
        self.parameter.era += 1
        Joined(self.parameter).become(new)

    def become(self, new: Tensor) -> None:
        if tape := active_tape.get():
            use = tape.use(self.parameter)
            if use.replaced and self.era in use.replaced:
                use.replaced[self.era] = new.node
                return
            is_narrow = use.first.dtype.itemsize < 4  # `overwrite` will see whether it fits
            use.now, use.is_written = (new if is_narrow else new.astype(use.first.dtype)).node, True
        else:
            self.parameter.overwrite(new.peek())


class Loan:
    """Someone counts on parameters that are too large to copy. `before_change` is called with a
    parameter before it changes. Writes that would get round that, as to `np.asarray(w)`, fail."""

    def __init__(
        self, parameters: Iterable[Parameter], before_change: Callable[[Parameter], object]
    ) -> None:
        self._before_change = before_change
        self._lent = {id(parameter): parameter for parameter in parameters}
        for parameter in self._lent.values():
            parameter.loans += (weakref.ref(self),)
            parameter.flags.writeable = False

    def recall(self, parameter: Parameter) -> None:
        if self._lent.pop(id(parameter), None) is not None:
            self._before_change(parameter)
            self._release(parameter)

    def _release(self, parameter: Parameter) -> None:
        parameter.loans = tuple(loan for loan in parameter.loans if loan() not in (self, None))
        parameter.flags.writeable = not parameter.loans and parameter.numbers.flags.writeable

    def __del__(self) -> None:
        for parameter in self._lent.values():
            self._release(parameter)
