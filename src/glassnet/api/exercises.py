"""Worked solutions, problems and worksheets."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.errors import look_up, unknown
from glassnet.exercises.code_check import check as check
from glassnet.exercises.sheets import Sheets
from glassnet.explanations.worked.network import work_network
from glassnet.explanations.worked.neuron import work_neuron
from glassnet.explanations.worked.softmax import work_attention, work_temperature
from glassnet.files import PathLike, write_text
from glassnet.render import moodle

SOLVERS: dict[str, Callable[..., Any]] = {
    "neuron": work_neuron,
    "network": work_network,
    "attention": work_attention,
    "temperature": work_temperature,
}
SUFFIXES = {"html": "html", "markdown": "md", "latex": "tex"}


def solve(kind: str, **numbers: Any) -> Any:
    """Work an exercise step by step. Numbers that you leave out are the course's.

    - "neuron": weights, bias, inputs, target, activation, rate
    - "network": w1, b1, w2, b2, inputs, target, activation, output
    - "attention": query, keys, values, words, scaled
    - "temperature": scores (by word), temperature (one or several), draws, seed

    >>> round(solve("neuron", bias=0.1).cost, 6)
    0.125559
    """
    solver = look_up("exercise", kind, SOLVERS)
    for name in numbers.keys() - inspect.signature(solver).parameters.keys():
        raise unknown(f"number in the {kind} exercise", name, inspect.signature(solver).parameters)
    return solver(**{name: value for name, value in numbers.items() if value is not None})


def save_sheets(sheets: Sheets, folder: PathLike, format: str = "html") -> list[Path]:
    """Write the worksheets, their key, and the same problems as Moodle XML."""
    suffix = look_up("format", format, SUFFIXES)
    paths = [Path(folder, name) for name in (f"worksheets.{suffix}", f"key.{suffix}", "moodle.xml")]
    display.report(sheets, paths[0])
    display.report(sheets.key, paths[1])
    write_text(paths[2], moodle.document(sheets))
    return paths
