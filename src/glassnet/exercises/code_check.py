"""Checking a student's own function against glassnet's."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.errors import GlassnetError, look_up
from glassnet.exercises.code_tasks import TASKS, Case, Task

# Other names that students give to arguments, so that they may come in any order.
ALIASES = {
    **dict.fromkeys(["x", "input", "inputs"], "x"),
    **dict.fromkeys(["w", "weight", "weights", "ws"], "w"),
    **dict.fromkeys(["b", "bias", "biases", "bs"], "b"),
    **dict.fromkeys(["y", "target", "targets"], "y"),
    **{
        name: name[0]
        for name in ("q", "query", "queries", "k", "key", "keys", "v", "value", "values")
    },
}


@dataclass(repr=False)
class Checked:
    """True if the function is right."""

    task: str
    passed: bool
    advice: str
    inputs: Case | None = None
    expected: Any = None
    got: Any = None

    def __bool__(self) -> bool:
        return self.passed

    @property
    def evidence(self) -> str:
        shown = (self.inputs or {}) | (
            {"expected": self.expected, "yours": self.got} if self.inputs else {}
        )
        return "\n".join(
            f"{name:>8} = {_readable(value)}" for name, value in shown.items() if value is not None
        )

    def __repr__(self) -> str:
        return f"{self.advice}\n{self.evidence}".rstrip()


def _readable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_readable(inner) for inner in value]
    is_numbers = (
        isinstance(value, np.ndarray | np.generic | float) and np.asarray(value).dtype.kind == "f"
    )
    return np.round(value, 4).tolist() if is_numbers else value


def _same(got: Any, expected: Any) -> bool:
    if isinstance(expected, list):
        return (
            isinstance(got, list | tuple)
            and len(got) == len(expected)
            and all(map(_same, got, expected))
        )
    try:
        got = np.asarray(got, np.float64)
    except (TypeError, ValueError):
        return False
    fits = got.shape == np.shape(expected) or got.size == np.size(expected) == 1
    return fits and bool(np.allclose(got, expected, rtol=1e-4, atol=1e-6))


def _call(function: Callable[..., Any], case: Case) -> Any:
    try:
        names = [ALIASES.get(name.lower()) for name in inspect.signature(function).parameters][
            : len(case)
        ]
    except ValueError:  # a built-in function
        names = []
    by_alias = {ALIASES.get(name): value for name, value in case.items()}
    return function(
        *([by_alias[name] for name in names] if set(names) == set(by_alias) else case.values())
    )


def _explains(mistake: Callable[..., Any], results: list[tuple[Case, Any]]) -> bool:
    """Whether this mistake gives the student's results, the right ones among them."""
    try:
        return all(_same(got, mistake(**case)) for case, got in results)
    except ValueError:  # it is not even possible with these shapes
        return False


def _advice(task: Task, results: list[tuple[Case, Any]], expected: Any) -> str:
    for advice, mistake in task.mistakes.items():
        if _explains(mistake, results):
            return advice
    got = results[-1][1]
    if isinstance(expected, list):
        return (
            f"The gradients differ. It should be {task.signature}. Compare the last layer's first."
        )
    if not isinstance(got, np.ndarray | np.generic | float | int | list):
        return f"It returned a {type(got).__name__}, and should return numbers."
    if np.shape(got) != np.shape(expected):
        return f"The result has shape {np.shape(got)}, but should have {np.shape(expected)}. Look for a missing sum or a stray axis."
    if not np.isfinite(got).all():
        return "exp overflows on large numbers. For softmax, subtract the largest score first; for sigmoid, use exp(−z) in the denominator only."
    return "The result differs. Work this small input through by hand."


def check(function: Callable[..., Any], task: str | None = None) -> Checked:
    """Test your own sigmoid, neuron, forward, backprop, softmax or attention, written in plain NumPy.

    The task is taken from the function's name, unless you give it.

    >>> check(lambda z: 1 / (1 + np.exp(z)), "sigmoid").advice
    'The sign in the exponent is flipped: it is exp(−z).'
    """
    if not callable(function):
        raise GlassnetError("Pass the function itself first, as in gn.check(my_sigmoid).")
    name = (task or getattr(function, "__name__", "")).lower().replace("backward", "backprop")
    # In a name like softmax_attention, the last word says what it is.
    name = max((known for known in TASKS if known in name), key=name.rfind, default=name)
    wanted = look_up("task", name, TASKS)
    rights = [wanted.right, *wanted.also_right]
    results = []
    for case in wanted.cases(np.random.default_rng(0)):
        expected, theirs = rights[0](**case), copy.deepcopy(case)
        with np.errstate(all="ignore"):
            try:
                got = _call(function, theirs)
            except Exception as error:  # the student's code may fail in any way
                said = f"It raised {type(error).__name__}: {error}. It is called as {wanted.signature}."
                return Checked(name, False, said, case, expected)
            if got is None or got is ...:
                return Checked(name, False, f"It returns nothing. Write {wanted.signature}.")
            results.append((case, got))
            if not (rights := [right for right in rights if _same(got, right(**case))]):
                return Checked(name, False, _advice(wanted, results, expected), case, expected, got)
        if not all(_same(theirs[key], value) for key, value in case.items()):
            said = "The result is right, but it changes its inputs. Avoid -= and the like on them."
            return Checked(name, False, said, case)
    return Checked(
        name, True, f"Your {name} is right on all {len(results)} inputs that were tried."
    )
