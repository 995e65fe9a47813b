"""Engines run a function of tensors, often many times over, and know nothing about layers."""

from collections.abc import Mapping
from typing import Any

from glassnet.core.tape import Array
from glassnet.engines.program import Arguments, Function, Prefix, Program
from glassnet.errors import GlassnetError, is_installed, require_extra, unknown

__all__ = [
    "ENGINES",
    "Arguments",
    "Function",
    "Prefix",
    "Program",
    "chosen",
    "program",
    "resident",
]

ENGINES = ("numba", "numpy", "jax")


def chosen(engine: str | None) -> str:
    """The engine with this name. By default it is `numba`, wherever that is installed."""
    if engine is None:
        return "numba" if is_installed("numba") and is_installed("llvmlite") else "numpy"
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if engine == "numba" and chosen(None) != engine:
        raise GlassnetError(
            'This engine needs numba, which is not installed. Use engine="numpy", or run: pip install numba'
        )
    if engine == "jax":
        require_extra("jax", "jax")
    return engine


def program(
    function: Function,
    engine: str | None = None,
    *,
    afresh: bool = False,
    steady: bool = False,
    split: Mapping[str, int] | None = None,
) -> Program:
    """Make `function` runnable on an engine.

    With `afresh`, its Python runs at every call. With `steady`, the caller sees to it that the
    models in it stay as they are. `split` names an argument and its axis that runs over examples,
    which devices may share out.
    """
    engine = chosen(engine)
    if engine == "numpy":
        return Program(function)
    if engine == "jax":
        from glassnet.engines.jax_engine import JaxProgram

        return JaxProgram(function, afresh, steady, split or {})
    from glassnet.engines.captured import CapturedProgram
    from glassnet.engines.compiled.plan import Plan

    return CapturedProgram(function, Plan, afresh, steady)


def resident(array: Array, engine: str | None) -> Any:
    """An argument that the engine keeps close at hand from call to call."""
    if engine != "jax":
        return array
    from glassnet.engines.jax_engine import OnDevice

    return OnDevice(array)
