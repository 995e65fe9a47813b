"""What happens when a tensor is handed to a NumPy function, as in `np.maximum(z, 0)`.

On a tape, common functions become primitives. Any other gives NumPy's answer, by a step that
refuses to be differentiated, so that a gradient is never silently wrong.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from glassnet.core import arithmetic, arranging, crossing, functions, layout, products
from glassnet.core.arithmetic import exp, log, where
from glassnet.core.primitive import BOOL, FLOAT32, FLOAT64, Primitive, is_float
from glassnet.core.tape import Array, active_tape
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.errors import GlassnetError


def _named(source: Any, names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(source, name) for name in names.split()}


def _product(x: Tensor, axis: int | None = None) -> Tensor:
    return arranging.moveaxis(functions.running(arithmetic.multiply, x, axis), axis or 0, 0)[-1]


def _assign(target: Tensor, source: Any) -> None:
    target[...] = source


EQUIVALENTS: dict[str, Callable[..., Any]] = {
    **_named(
        arithmetic, "add subtract multiply divide negative floor_divide remainder exp log sqrt"
    ),
    **_named(arithmetic, "tanh erf sin cos less less_equal equal"),
    **_named(
        functions, "maximum minimum clip sign absolute power log1p expm1 logaddexp var std norm"
    ),
    **_named(products, "dot outer tensordot einsum"),
    **_named(
        arranging, "concatenate stack hstack vstack expand_dims squeeze moveaxis flip pad tril"
    ),
    **_named(arranging, "triu sort diff fill_diagonal full_like"),
    **_named(Tensor, "sum max min mean swapaxes ravel copy"),
    **{
        name: arranging.moving(function)
        for name, function in _named(
            np, "roll tile repeat take take_along_axis diag diagonal rot90"
        ).items()
    },
    "split": arranging.cutting(np.split),
    "array_split": arranging.cutting(np.array_split),
    "amax": Tensor.max,
    "amin": Tensor.min,
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes=None: x.transpose(axes),
    "matrix_transpose": lambda x: x.mT,
    "atleast_1d": lambda x: arranging.at_least(1, x),
    "atleast_2d": lambda x: arranging.at_least(2, x),
    "broadcast_to": lambda x, shape: layout.stretch(x, shape=np.broadcast_shapes(shape)),
    "where": lambda condition, a, b: where(condition, a, b),
    "greater": lambda a, b: arithmetic.less(b, a),
    "greater_equal": lambda a, b: arithmetic.less_equal(b, a),
    "not_equal": lambda a, b: ~arithmetic.equal(a, b),
    "logical_and": lambda a, b: where(a, as_tensor(b).astype(BOOL), False),
    "logical_or": lambda a, b: where(a, True, as_tensor(b).astype(BOOL)),
    "logical_not": lambda x: where(x, False, True),
    "bitwise_and": lambda a, b: as_tensor(a) & b,
    "bitwise_or": lambda a, b: as_tensor(a) | b,
    "matmul": products.matrix_product,
    "trace": lambda x, *more, **options: np.diagonal(x, *more, **options).sum(-1),
    "fliplr": lambda x: x[:, ::-1],
    "flipud": lambda x: x[::-1],
    "average": lambda x, axis=None: x.mean(axis),
    "cumsum": partial(functions.running, arithmetic.add),
    "cumprod": partial(functions.running, arithmetic.multiply),
    "prod": _product,
    "expit": arithmetic.logistic,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": Tensor.copy,
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "exp2": lambda x: exp(x * math.log(2)),
    "tan": lambda x: arithmetic.sin(x) / arithmetic.cos(x),
    "sinh": lambda x: (functions.expm1(x) - functions.expm1(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "zeros_like": lambda x, dtype=None: arranging.full_like(x, 0, dtype),
    "empty_like": lambda x, dtype=None: arranging.full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: arranging.full_like(x, 1, dtype),
    "hypot": lambda a, b: functions.norm(arranging.stack([a + 0 * b, b + 0 * a]), axis=0),
    "append": lambda x, values, axis=None: arranging.concatenate([x, values], axis),
    "column_stack": lambda parts: arranging.hstack(
        [as_tensor(x).reshape(len(x), -1) for x in parts]
    ),
    "copyto": _assign,
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
    "size": lambda x: x.size,
}
WRITERS = {
    "copyto",
    "fill_diagonal",
    "put",
    "put_along_axis",
    "putmask",
    "place",
    "at",
}  # to their first input
FLAT = {"floor", "ceil", "trunc", "rint", "round", "around", "fix"}  # their slope is 0
METHODS = "argsort clip cumprod cumsum diagonal dot nonzero prod put repeat round squeeze std take trace var".split()


def method(x: Tensor, name: str) -> Callable[..., Any]:
    if name not in METHODS:
        raise AttributeError(f"A tensor has no {name!r}.")

    def call(*inputs: Any, **options: Any) -> Any:
        return call_function(getattr(np, name), (x, *inputs), options)

    return call


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    return call_function(ufunc if method == "__call__" else getattr(ufunc, method), inputs, options)


def call_function(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    options = dict(options)
    targets = options.pop("out", None)
    targets = targets if isinstance(targets, tuple) or targets is None else (targets,)
    chosen = options.pop("where", True) if targets else True
    result = _translated(function, inputs, options)
    if result is NotImplemented:
        result = _left_to_numpy(function, inputs, options)
    if not targets:
        return result
    for target, value in zip(targets, result if len(targets) > 1 else [result], strict=True):
        target[...] = value if chosen is True else where(chosen, value, target)
    # After `array += tensor`, the name stands for a tensor, so that the gradient goes on.
    is_plain = type(targets[0]) is np.ndarray and chosen is True and isinstance(result, Tensor)
    return targets if len(targets) > 1 else result if is_plain else targets[0]


def _translated(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    tape, name = active_tape.get(), function.__name__
    if not tape or name not in EQUIVALENTS or not _is_the_usual(function):
        return NotImplemented
    if name in WRITERS and crossing.joined(inputs[0], tape) is None:
        return NotImplemented
    equivalent = EQUIVALENTS[name]
    # np.clip has both spellings, such as a_min and min.
    options = {key.removeprefix("a_"): x for key, x in options.items()}
    try:
        _signature(equivalent).bind(*inputs, **options)
    except TypeError:
        return NotImplemented
    if isinstance(equivalent, Primitive) and options:
        return NotImplemented
    inputs = [x if (tensor := _if_parameter(x)) is None else tensor for x in inputs]
    try:
        return equivalent(*inputs, **options)
    except NotImplementedError:
        return NotImplemented


_signature = cache(inspect.signature)


def _is_the_usual(function: Any) -> bool:
    """`np.add.outer` and `np.emath.log` share their names with other functions."""
    name = function.__name__
    return (
        function is getattr(np, name, function) and name != "norm"
    ) or function is np.linalg.norm


def _if_parameter(value: Any) -> Tensor | None:
    return crossing.joined(value, None)


def _left_to_numpy(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    tape, name = active_tape.get(), function.__name__
    tensors: list[Tensor] = []
    arrays: list[Array] = []

    def plain(value: Any) -> Any:
        if (tensor := _if_parameter(value)) is not None:
            tensors.append(tensor)
            arrays.append(np.array(tensor.peek()))
            return arrays[-1]
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    def refuse(*_: Tensor) -> Tensor:
        raise GlassnetError(
            f"glassnet does not know the derivative of NumPy's {name}, as it is called here. "
            "Write it with arithmetic and the functions that the manual lists under Tensors."
        )

    def taped(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return getattr(type(value), "_make", type(value))(map(taped, value))
        if not tape or not isinstance(value, np.ndarray | np.inexact | float):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(FLOAT64 if any(x.dtype == FLOAT64 for x in tensors) else FLOAT32)
        elif is_float(array.dtype):  # complex numbers cannot go on the tape
            for tensor in tensors:
                crossing.read_out(tensor)
            return value
        else:
            return value
        slopes = [None if name in FLAT else refuse] * len(tensors)
        return Primitive(name, lambda *_: array, *slopes)(*tensors)

    inputs, options = plain(inputs), {key: plain(value) for key, value in options.items()}
    if tape:
        tape.must_run()
    result = taped(function(*inputs, **options))
    if name in WRITERS and arrays and inputs[0] is arrays[0]:
        tensors[0][...] = taped(arrays[0])
    elif name in WRITERS:  # into a NumPy array, which is off the tape
        for tensor in tensors:
            crossing.read_out(tensor)
    return result
