"""Worksheets: one numbered variant for each student."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from glassnet.errors import require_whole
from glassnet.exercises.generators import KINDS, problem
from glassnet.exercises.problem import Problem

MAX_VARIANTS = 2000


@dataclass
class Variant:
    number: int
    student: str
    problems: list[Problem]


@dataclass
class Sheets:
    """Shown, this is the worksheets. The seed appears only in their `key`."""

    title: str
    seed: int
    variants: list[Variant]

    @property
    def key(self) -> "Key":
        return Key(self)


@dataclass
class Key:
    sheets: Sheets


def sheets(
    variants: int | Sequence[str] = 1,
    kinds: Sequence[str] | None = None,
    seed: int | None = None,
    title: str = "Neural networks by hand",
) -> Sheets:
    """`variants` is a number, or the students' names. By default the seed is one that nobody can guess."""
    require_whole(
        "The number of variants",
        variants if isinstance(variants, int) else len(variants),
        1,
        MAX_VARIANTS,
    )
    names = [""] * variants if isinstance(variants, int) else variants
    seed = secrets.randbits(52) if seed is None else seed
    made = [
        Variant(n, name, [problem(kind, seed, n) for kind in kinds or KINDS])
        for n, name in enumerate(names, 1)
    ]
    return Sheets(title, seed, made)
