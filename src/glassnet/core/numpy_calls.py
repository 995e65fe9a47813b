"""What happens when a tensor is handed to a NumPy function, as in `np.maximum(z, 0)`.

Common functions become primitives. Any other gives NumPy's answer, and on a tape it leaves a
step that refuses to be differentiated, so that a gradient is never silently wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from glassnet.core import arithmetic, functions
from glassnet.core.primitive import Primitive, is_float
from glassnet.core.tape import active_tape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError

EQUIVALENTS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(arithmetic, name)
        for name in "add subtract multiply divide negative exp log sqrt tanh erf sin cos "
        "less less_equal equal where".split()
    },
    **{
        name: getattr(functions, name)
        for name in "maximum minimum absolute power concatenate reshape".split()
    },
    **{name: getattr(Tensor, name) for name in "sum max min mean swapaxes".split()},
    "greater": lambda a, b: arithmetic.less(b, a),
    "greater_equal": lambda a, b: arithmetic.less_equal(b, a),
    "matmul": functions.dot,
    "expit": arithmetic.logistic,
    "square": lambda x: x * x,
    "log1p": lambda x: arithmetic.log(1 + x),
    "expm1": lambda x: arithmetic.exp(x) - 1,
    "clip": lambda x, low=None, high=None: functions.minimum(
        x if low is None else functions.maximum(x, low), np.inf if high is None else high
    ),
    "zeros_like": lambda x: Tensor(np.zeros(x.shape), x.dtype),
    "ones_like": lambda x: Tensor(np.ones(x.shape), x.dtype),
}


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    if method == "__call__":
        return call_function(ufunc, inputs, options)
    return _leave_to_numpy(getattr(ufunc, method), inputs, options)


def call_function(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    name = function.__name__
    usual = set(options) <= {"axis", "keepdims"} and not (name == "where" and len(inputs) == 1)
    if active_tape.get() and name in EQUIVALENTS and usual:
        return EQUIVALENTS[name](*inputs, **options)
    return _leave_to_numpy(function, inputs, options)


def _leave_to_numpy(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    tensors: list[Tensor] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors.append(value)
            return np.asarray(value)
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    def refuse(*_: Tensor) -> Tensor:
        raise GlassnetError(
            f"glassnet does not know the derivative of NumPy's {function.__name__}. "
            f"Write it with arithmetic and these: {', '.join(sorted(EQUIVALENTS))}."
        )

    result = function(*plain(inputs), **{key: plain(value) for key, value in options.items()})
    if active_tape.get() and isinstance(result, np.ndarray | np.generic) and is_float(result.dtype):
        dtype = np.result_type(np.float32, *[x.dtype for x in tensors if x.dtype.kind == "f"])
        step = Primitive(
            function.__name__, lambda *_: result.astype(dtype), *[refuse] * len(tensors)
        )
        return step(*tensors)
    return result
