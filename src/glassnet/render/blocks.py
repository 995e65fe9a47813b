"""The pieces that a page is made of. All text in them is plain text, never markup."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from glassnet.core.tape import Array
from glassnet.explanations.worked.lines import Line

# Blue and vermilion stay apart for colour-blind eyes (Okabe and Ito's palette).
POSITIVE, NEGATIVE, NEUTRAL = "#0072b2", "#d55e00", "#7a828c"
SERIES = [POSITIVE, NEGATIVE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", NEUTRAL]


@dataclass
class Heading:
    text: str


@dataclass
class Text:
    text: str
    tone: str = "plain"  # or "strong" or "quiet"


@dataclass
class Code:
    """Shown as typed, with its spaces and line breaks."""

    text: str


@dataclass
class Bar:
    """A table cell that shows a share from −1 to 1 as a length and a colour."""

    share: float


Rows = list[list[str | Bar]]


@dataclass
class Table:
    """A column whose title starts with ">" is aligned to the right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Bar]]
    marked: Sequence[int] = ()  # rows that stand out
    ruled: bool = False  # with room to write in each row


@dataclass
class Pixels:
    """A small grey picture, with values from 0 (paper) to 1 (ink)."""

    image: Array


@dataclass
class Figure:
    """`draw` is given a Matplotlib figure of this size in inches. A terminal leaves it out."""

    title: str
    draw: Callable[[Any], None]
    size: tuple[float, float] = (8, 3.2)


@dataclass
class Working:
    """Lines of a calculation: a name, its formula, the numbers put in, and the result."""

    lines: Sequence[Line]


@dataclass
class Matrices:
    """One line of matrices, with symbols between them."""

    parts: Sequence[str | Array]


@dataclass
class NewPage:
    """In print, what follows starts a new sheet."""


Block = Heading | Text | Code | Table | Pixels | Figure | Working | Matrices | NewPage


@dataclass
class Page:
    title: str
    blocks: list[Block] = field(default_factory=list)


def number(value: float, digits: int = 4) -> str:
    """Fixed decimals, except where they would hide a tiny value or pad a huge one."""
    if value and not 0.5 * 10**-digits <= abs(value) < 1e6:
        return f"{value:.1e}"
    return f"{value + 0.0:.{digits}f}"


def bars(values: Any, largest: float | None = None) -> list[Bar]:
    scale = largest or max((abs(float(value)) for value in values), default=0) or 1
    return [Bar(float(value) / scale) for value in values]


def vector(values: Any, count: int = 6) -> str:
    """The first few numbers, lined up."""
    first = " ".join(f"{value:6.3f}" for value in values[:count])
    return f"{first} …" if len(values) > count else first


def shown(token: str) -> str:
    """A token with its spaces and line breaks made visible."""
    return harmless(token.replace(" ", "·").replace("\n", "\\n").replace("\t", "\\t"))


def notes(texts: Sequence[str]) -> list[Block]:
    return [Text(f"Note: {text}", "strong") for text in texts]


_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Spell out the characters that would command a terminal or reorder a line."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
