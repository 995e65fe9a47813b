"""Deciding what a table's columns are. What is learnt here is saved with the model."""

import math
import re
from collections.abc import Sequence

import numpy as np

from glassnet.data.dataset import Array, Dataset, held_out
from glassnet.data.images import looks_like_strokes
from glassnet.data.tables.encoding import (
    About,
    checksum,
    encode_examples,
    encode_targets,
    find_column,
    input_names,
    listed,
)
from glassnet.data.tables.reading import Table
from glassnet.data.tables.values import as_numbers, as_text
from glassnet.errors import GlassnetError, look_up

USUAL_TARGETS = ("target", "label", "class", "y", "outcome")
MOST_CATEGORIES, MOST_CLASSES, MOST_NUMBERED_CLASSES = 100, 1000, 12
ID_NAME = re.compile(
    r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$|^(?i:index|row|n[or]\.?|#|column 1|unnamed.*)$"
)


def _pixel_side(table: Table) -> int | None:
    """A label and a square of bytes in each row, as in the CSV form of MNIST."""
    frame = table.frame
    side = math.isqrt(len(table.frame.columns) - 1)
    if (
        side < 8
        or side**2 + 1 != len(frame.columns)
        or sum(x.kind in "iuf" for x in frame.dtypes) < side**2
    ):
        return None
    inner = frame.iloc[:2000, 1:-1].select_dtypes("number").to_numpy()
    return (
        side
        if ((inner >= 0) & (inner <= 255) & (inner % 1 == 0)).all() and inner.max() > 100
        else None
    )


def _default_target(table: Table, side: int | None) -> str:
    names: list[str] = list(table.frame.columns)
    last = next((name for name in names[::-1] if table.frame[name].nunique() > 1), names[-1])
    usual = [name for name in names if name.casefold() in USUAL_TARGETS]
    if "x" in map(str.casefold, names):  # then y is a coordinate
        usual = [name for name in usual if name.casefold() != "y"]
    if side and not usual:  # a corner pixel hardly varies, but the label does
        return max(
            names[0],
            names[-1],
            key=lambda name: table.frame[name].ne(table.frame[name].mode()[0]).mean(),
        )
    return min(usual, key=lambda name: USUAL_TARGETS.index(name.casefold())) if usual else last


def learn_table(
    table: Table,
    name: str,
    target: str | int | None = None,
    task: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> Dataset:
    """Decide what the columns are, from the training rows alone, and encode the table."""
    side = _pixel_side(table)
    frame = table.frame
    target = table.target if target is None else target
    goal = _default_target(table, side) if target is None else find_column(table, target)
    left_out = {
        find_column(table, x): "you asked"
        for x in ([ignore] if isinstance(ignore, str) else ignore)
    }
    about: About = {
        "name": name,
        "table": {
            "target": goal,
            "names": list(frame.columns),
            "decimal": table.decimal,
            "separator": table.separator,
            "header": table.has_header,
        },
    }
    classes = _classes(table, goal, task or ("classify" if side else None))
    if classes:
        about["classes"] = classes
    targets, usable = encode_targets(table, goal, about)
    if usable.sum() < 4:
        raise GlassnetError(
            f"{name} has {usable.sum()} rows with a value for {goal!r}; at least 4 are needed."
        )
    rows = np.flatnonzero(usable)
    is_test = held_out(targets[rows] if classes else np.zeros(len(rows), int), seed)
    training = rows[~is_test]
    if not classes:
        about["target_scale"] = [
            float(targets[training].mean()),
            float(targets[training].std()) or 1.0,
        ]

    is_image = side and not ignore
    columns = []
    for title in [title for title in frame.columns if title != goal and title not in left_out]:
        found = (
            {"name": title} if is_image else _learn_column(table, title, training, bool(classes))
        )
        if isinstance(found, str):
            left_out[title] = found
        else:
            columns.append(found)
    if not columns:
        reasons = "; ".join(f"{title}: {why}" for title, why in left_out.items())
        raise GlassnetError(f"{name} has no column to predict {goal!r} from. {reasons}".strip())
    about["table"] |= {"columns": columns, "seed": seed}
    if is_image:
        about["image"] = [side, side]
    else:
        about["inputs"] = [name for column in columns for name in input_names(column)]

    examples, notes = encode_examples(table, about)
    about["table"]["checksum"] = checksum(examples)
    about["strokes"] = looks_like_strokes(examples, about.get("image", []))
    about["notes"] = [*table.notes, *_understanding(about, target is None, left_out), *notes]
    return Dataset(examples.take(~is_test), examples.take(is_test), about)


def _classes(table: Table, goal: str, task: str | None) -> list[str] | None:
    classify = look_up("task", task, {"classify": True, "regress": False}) if task else None
    numbers = as_numbers(table.frame[goal], table.decimal, required=classify is False)
    if numbers is not None:
        values = np.unique(numbers[~np.isnan(numbers)])
        few = (
            len(values) <= min(MOST_NUMBERED_CLASSES, max(2, len(numbers) // 4))
            and not (values % 1).any()
        )
        if not (few if classify is None else classify):
            return None
        classes = [f"{value:.15g}" for value in values[: MOST_CLASSES + 1]]
    else:
        classes = sorted(as_text(table.frame[goal])[1], key=str.casefold)
    if len(classes) < 2:
        raise GlassnetError(
            f"The target {goal!r} needs at least two different values, but has {classes}."
        )
    if len(classes) > min(MOST_CLASSES, max(2, len(table.frame) // 2)):
        raise GlassnetError(
            f"The target {goal!r} is different in too many rows to be a class. Choose another `target`."
        )
    return classes


def _learn_column(table: Table, title: str, rows: Array, classifies: bool) -> About | str:
    """How to encode a column, or the reason for leaving it out."""
    numbers = as_numbers(table.frame[title], table.decimal)
    if numbers is None:
        codes, texts = as_text(table.frame[title])
        counts = np.bincount(codes[rows] + 1, minlength=len(texts) + 1)[1:]
        common = [i for i in np.argsort(-counts, kind="stable")[:MOST_CATEGORIES] if counts[i]]
        if (
            np.count_nonzero(counts) > max(10, counts.sum() / 2)
            or counts[common].sum() < 0.6 * counts.sum()
        ):
            return "free text, dates or names"
        if len(common) < 2 and counts.sum() in (0, len(rows)):
            return "the same in every row"
        return {"name": title, "categories": sorted((texts[i] for i in common), key=str.casefold)}
    present = numbers[rows][~np.isnan(numbers[rows])]
    if not len(present) or (np.ptp(present) == 0 and len(present) == len(rows)):
        return "the same in every row"
    if (
        len(table.frame.columns) > 2
        and len(present) > 10
        and not (present % 1).any()
        and len(np.unique(present)) == len(present)
    ):
        counts_rows = np.nanmin(numbers) in (0, 1) and np.nanmax(numbers) <= len(numbers)
        if (counts_rows and classifies) or ID_NAME.search(title):
            return "an id"
    return {
        "name": title,
        "mean": float(present.mean()),
        "spread": float(present.std()) or 1.0,
        "gaps": len(present) < len(rows),
    }


def _understanding(about: About, guessed: bool, left_out: dict[str, str]) -> list[str]:
    goal = about["table"]["target"]
    columns = about["table"]["columns"]
    task = (
        f"classify {goal} as {listed(about['classes'], 12)}"
        if "classes" in about
        else f"predict the number {goal}"
    )
    notes = [
        f"Task: {task}." + (" To predict another column, name it as the target." if guessed else "")
    ]
    if "image" in about:
        return [
            *notes,
            f"The other {len(columns)} columns are the pixels of a {about['image'][0]}×{about['image'][1]} picture.",
        ]
    kinds = {
        "Numbers, scaled to mean 0 and spread 1": [c["name"] for c in columns if "mean" in c],
        "Categories, one input for each": [
            f"{c['name']} ({len(c['categories'])})" for c in columns if "categories" in c
        ],
        "Left out": [f"{title} ({why})" for title, why in left_out.items()],
    }
    return notes + [f"{kind}: {listed(names)}." for kind, names in kinds.items() if names]


def as_pixel_table(table: Table, about: About) -> About:
    """Let a model that was trained on pictures read rows of pixels, with or without a label."""
    names = list(table.frame.columns)
    pixels = math.prod(about.get("image", [0]))
    if not pixels or len(names) not in (pixels, pixels + 1):
        need = (
            f"{pixels} pixels in each row" if pixels else "arrays of numbers, as it was trained on"
        )
        raise GlassnetError(f"The table has {len(names)} columns, but this model needs {need}.")
    goal = table.target or (_default_target(table, 1) if len(names) > pixels else "label")
    columns = [{"name": name} for name in names if name != goal]
    return about | {"table": {"target": goal, "names": names, "columns": columns, "decimal": "."}}


def as_number_table(names: list[str]) -> About:
    """Let a model that was trained on plain arrays read a table's columns just as they are."""
    columns = [{"name": name, "mean": 0, "spread": 1, "gaps": False} for name in names]
    return {
        "inputs": names,
        "table": {"target": None, "names": names, "columns": columns, "decimal": "."},
    }
