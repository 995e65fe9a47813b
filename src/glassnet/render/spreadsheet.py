"""Predictions as a CSV file."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from glassnet.explanations.prediction import Answers, Predictions
from glassnet.files import PathLike, atomic_write

ROWS_AT_ONCE = 20_000
# Between two NULs, a cell that starts like a formula and is not just a signed number
_FORMULA = re.compile(r"\0(?=\s*[=+\-@])(?![-+][\d.,]+(?:[eE][-+]?\d+)?\0)")


def write_csv(result: Predictions, path: PathLike) -> None:
    """A lone table's own columns, or else each input's name, and then the answers."""
    first, *others = result.sources
    frame = first.cells().fillna("") if first.cells and not others else None
    if frame is not None and len(frame) != len(first.labels):
        frame = None
    kind = "probability" if result.are_probabilities else "activation"
    classes = result.classes or []
    if any(x.outputs is not None and x.outputs.shape[1] == 1 for x in result.sources):
        classes = classes[1:]  # a single output speaks for the second class
    titles = ["input"] if frame is None else list(frame.columns)
    count = max(np.size(x.labels[0]) for x in result.sources)
    titles += ["prediction"] if count == 1 else [f"prediction {n + 1}" for n in range(count)]
    titles += [f"{kind} of {name}" for name in classes]
    with atomic_write(path) as draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_as_text(titles))
            for answers in result.sources:
                writer.writerows(_rows(answers, frame))
        if not (data := draft.read_bytes()).isascii():  # the mark tells Excel that it is UTF-8
            draft.write_bytes("\ufeff".encode() + data)


def _rows(answers: Answers, frame: Any) -> Iterator[tuple[str, ...]]:
    given = [list(answers.names())] if frame is None else [frame[x].to_numpy() for x in frame]
    for start in range(0, len(answers.labels), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        columns = [_as_text(column[part]) for column in given]
        for labels in np.atleast_2d(np.array(answers.labels[part], object).T):
            columns.append(_as_text("" if label is None else str(label) for label in labels))
        if answers.outputs is not None:
            columns += [[f"{x:.6g}" for x in scores] for scores in answers.outputs[part].T.tolist()]
        yield from zip(*columns, strict=True)


def _as_text(cells: Iterable[str]) -> list[str]:
    """A spreadsheet would run text that starts like a formula. A leading apostrophe stops it."""
    return _FORMULA.sub("\0'", "\0".join(["", *cells, ""])).split("\0")[1:-1]
