"""Engines run a function of tensors, often many times over, and know nothing about layers."""

from glassnet.engines.program import Arguments, Function, Prefix, Program
from glassnet.errors import unknown

__all__ = ["DEFAULT_ENGINE", "ENGINES", "Arguments", "Function", "Prefix", "Program", "program"]

ENGINES = ("numba", "numpy")
DEFAULT_ENGINE = "numba"


def program(function: Function, engine: str | None = None, *, may_change: bool = False) -> Program:
    """Make `function` runnable on an engine. Pass `may_change` if it calls a user's own code."""
    if engine == "numpy":
        return Program(function)
    if engine in ("numba", None):
        from glassnet.engines.capture import CapturedProgram
        from glassnet.engines.compiled.plan import Plan

        return CapturedProgram(function, Plan, may_change)
    raise unknown("engine", engine, ENGINES)
