"""Engines run a function of tensors, often many times over, and know nothing about layers."""

from collections.abc import Mapping, Sequence
from typing import Any

from glassnet.core.tape import Array
from glassnet.engines.program import Arguments, Function, Prefix, Program
from glassnet.errors import require_extra, unknown

__all__ = [
    "DEFAULT_ENGINE",
    "ENGINES",
    "Arguments",
    "Function",
    "Prefix",
    "Program",
    "program",
    "resident",
]

ENGINES = ("numba", "numpy", "jax")
DEFAULT_ENGINE = "numba"


def program(
    function: Function,
    engine: str | None = None,
    *,
    own_code: Sequence[Any] = (),
    split: Mapping[str, int] | None = None,
) -> Program:
    """Make `function` runnable on an engine. `own_code` lists the user's code that it calls.

    `split` names an argument and its axis that runs over examples, which devices may share out.
    """
    if engine == "numpy":
        return Program(function)
    if engine in ("numba", None):
        from glassnet.engines.capture import CapturedProgram
        from glassnet.engines.compiled.plan import Plan

        return CapturedProgram(function, Plan, own_code)
    if engine == "jax":
        require_extra("jax", "jax")
        from glassnet.engines.jax_engine import JaxProgram

        return JaxProgram(function, own_code, split or {})
    raise unknown("engine", engine, ENGINES)


def resident(array: Array, engine: str | None) -> Any:
    """An argument that the engine keeps close at hand from call to call."""
    if engine != "jax":
        return array
    from glassnet.engines.jax_engine import OnDevice

    return OnDevice(array)
