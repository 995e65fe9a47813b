"""The error for mistakes that a user can put right."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")


class GlassnetError(ValueError):
    """Its message names the cause and the cure, so the command line shows it without a traceback."""


def unknown(kind: str, name: object, known: Iterable[str]) -> GlassnetError:
    """The error for a misspelt name. It lists the choices, or the nearest ones if there are many."""
    known = list(known)
    near = get_close_matches(str(name), known, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    if 0 < len(known) <= 30:
        hint += f" The choices are: {', '.join(known)}."
    elif known and not near:
        hint += f" The first of the {len(known)} choices are: {', '.join(known[:20])}."
    return GlassnetError(f"There is no {kind} called {name!r}.{hint}")


def look_up(kind: str, name: str, table: Mapping[str, T]) -> T:
    """`table[name]`, or an error that suggests what was meant."""
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def is_installed(module: str) -> bool:
    try:
        return sys.modules.get(module) is not None or find_spec(module) is not None
    except (ImportError, ValueError):
        return False


@contextmanager
def needed_for(purpose: str) -> Iterator[None]:
    """A `with` block around imports: everything but NumPy may be missing."""
    try:
        yield
    except ImportError as error:
        raise GlassnetError(
            f"{purpose} needs {error.name or error}, which is not installed. In the glassnet folder, run: pip install ."
        ) from None


def require_extra(module: str, extra: str) -> None:
    if not is_installed(module):
        raise GlassnetError(
            f'This needs {module}. In the glassnet folder, run: pip install ".[{extra}]"'
        )


def require_whole(what: str, value: object, least: int = 1, most: int | None = None) -> None:
    """Refuse anything but a whole number in the given range."""
    number = value.__index__() if hasattr(value, "__index__") else None
    if (
        isinstance(value, bool)
        or number is None
        or number < least
        or (most is not None and number > most)
    ):
        allowed = f"{least} or more" if most is None else f"from {least} to {most:,}"
        raise GlassnetError(f"{what} must be a whole number, {allowed}, but it is {value!r}.")
