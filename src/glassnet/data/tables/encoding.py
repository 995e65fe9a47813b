"""From a table's columns to a network's inputs. What is learnt here is saved with the model."""

import math
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from glassnet.data.dataset import Array, Dataset, Examples, held_out
from glassnet.data.images import looks_like_strokes
from glassnet.data.tables.reading import Table
from glassnet.data.tables.values import as_numbers, as_text, category_key
from glassnet.encoded import Encoded
from glassnet.errors import GlassnetError, look_up, unknown
from glassnet.memory import require_memory

About = dict[str, Any]
USUAL_TARGETS = ("target", "label", "class", "y", "outcome")
MOST_CATEGORIES, MOST_CLASSES, MOST_NUMBERED_CLASSES = 100, 1000, 12
ID_NAME = re.compile(
    r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$|^(?i:index|row|n[or]\.?|#|column 1|unnamed.*)$"
)


def _key(name: object) -> str:
    return re.sub(r"[\s_]+", "", str(name)).casefold()


def find_column(table: Table, name: str | int) -> str:
    """By its name, whatever the case, or by its number from 1."""
    names: list[str] = list(table.frame.columns)
    found = [x for x in names if x == name] or [x for x in names if _key(x) == _key(name)]
    if not found and str(name).isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    if not found:
        raise unknown("column", name, names)
    return found[0]


def _pixel_side(table: Table) -> int | None:
    """A label and a square of bytes in each row, as in the CSV form of MNIST."""
    frame, side = table.frame, math.isqrt(len(table.frame.columns) - 1)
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
    side, frame, target = (
        _pixel_side(table),
        table.frame,
        table.target if target is None else target,
    )
    goal = _default_target(table, side) if target is None else find_column(table, target)
    left_out = {
        find_column(table, x): "you asked"
        for x in ([ignore] if isinstance(ignore, str) else ignore)
    }
    about: About = {
        "name": name,
        "table": {"target": goal, "names": list(frame.columns), "decimal": table.decimal},
    }
    classes = _classes(table, goal, task or ("classify" if side else None))
    about |= {"classes": classes} if classes else {}
    targets, usable = _targets(table, goal, about)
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

    columns = []
    for title in [title for title in frame.columns if title != goal and title not in left_out]:
        found = (
            {"name": title}
            if side and not ignore
            else _learn_column(table, title, training, bool(classes))
        )
        if isinstance(found, str):
            left_out[title] = found
        else:
            columns.append(found)
    if not columns:
        reasons = "; ".join(f"{title}: {why}" for title, why in left_out.items())
        raise GlassnetError(f"{name} has no column to predict {goal!r} from. {reasons}".strip())
    about["table"] |= {"columns": columns, "seed": seed}
    about |= (
        {"image": [side, side]}
        if side and not ignore
        else {"inputs": [x for c in columns for x in _input_names(c)]}
    )

    examples, notes = encode_examples(table, about)
    about["table"]["checksum"] = checksum(examples)
    about["strokes"] = looks_like_strokes(examples, about.get("image", []))
    about["notes"] = [*table.notes, *_understanding(about, target is None, left_out), *notes]
    return Dataset(examples.take(~is_test), examples.take(is_test), about)


def checksum(examples: Examples) -> int:
    return zlib.crc32(
        np.ascontiguousarray(examples.stored).data, zlib.crc32(examples.targets.tobytes())
    )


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


def _categories(table: Table, title: str, known: list[str]) -> tuple[Array, list[str]]:
    """Each cell's place among the known categories (−1 if it has none), and the ones not known."""
    codes, texts = as_text(table.frame[title])
    places = {category_key(text): i for i, text in enumerate(known)}
    mapped = [places.get(category_key(text), -1) for text in texts]
    return np.array([*mapped, -1])[codes], [
        text for text, i in zip(texts, mapped, strict=True) if i < 0
    ]


def _targets(table: Table, goal: str, about: About) -> tuple[Array, Array]:
    if "classes" not in about:
        numbers = as_numbers(table.frame[goal], table.decimal, required=True)
        return numbers, ~np.isnan(numbers)
    if all(re.fullmatch(r"-?[\d.]+", name) for name in about["classes"]):
        table = Table(
            table.frame[[goal]].assign(**{goal: as_numbers(table.frame[goal], table.decimal, True)})
        )
    labels, strange = _categories(table, goal, about["classes"])
    if strange:
        raise GlassnetError(
            f"The model has no class {strange[0]!r}. Its classes are: {', '.join(about['classes'])}."
        )
    return labels.astype(np.int32), labels >= 0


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


def _input_names(column: About) -> list[str]:
    if "categories" in column:
        return [f"{column['name']} = {category}" for category in column["categories"]]
    return [column["name"]] + [f"{column['name']} is missing"] * column["gaps"]


def _listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def _understanding(about: About, guessed: bool, left_out: dict[str, str]) -> list[str]:
    goal, columns = about["table"]["target"], about["table"]["columns"]
    task = (
        f"classify {goal} as {_listed(about['classes'], 12)}"
        if "classes" in about
        else f"predict the number {goal}"
    )
    notes = [f"Task: {task}." + " To predict another column, name it as the target." * guessed]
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
    return notes + [f"{kind}: {_listed(names)}." for kind, names in kinds.items() if names]


def aligned(table: Table, about: About, with_target: bool = False) -> Table:
    """The table under the column names that the model knows: by name, or without a header by place."""
    known, frame = about["table"], table.frame
    wanted = [column["name"] for column in known["columns"]] + [known["target"]] * with_target
    keys = {_key(title): title for title in frame.columns} | {
        title: title for title in frame.columns
    }
    lacking = [name for name in wanted if name not in keys and _key(name) not in keys]
    decimal = table.decimal or known["decimal"]
    if table.has_header and not lacking:
        return Table(
            frame[[keys.get(name) or keys[_key(name)] for name in wanted]].set_axis(wanted, axis=1),
            True,
            decimal,
        )
    by_place = not table.has_header or known["names"][0] == "column 1" or "image" in about
    for names in (
        known["names"],
        [name for name in known["names"] if name != known["target"]],
        wanted,
    ):
        if by_place and len(names) == len(frame.columns) and set(wanted) <= set(names):
            return Table(frame.set_axis(names, axis=1), True, decimal)
    raise GlassnetError(
        f"The model needs the columns {_listed(lacking or wanted)}, but the table has {_listed(list(frame.columns))}."
    )


def encode_inputs(table: Table, about: About) -> tuple[Examples, list[str]]:
    """One row of inputs for each row of an aligned table, and notes on what was filled in."""
    columns, count, notes = about["table"]["columns"], len(table.frame), []
    is_image = "image" in about
    width = len(columns) if is_image else len(about["inputs"])
    require_memory(
        count * width * (2 if is_image else 8), "This table", "Use fewer rows or columns."
    )
    inputs, at, gaps = (
        np.zeros((count, width), np.uint8 if is_image else np.float32, order="F"),
        0,
        [],
    )
    for column in columns:
        title = column["name"]
        if "categories" in column:
            places, strange = _categories(table, title, column["categories"])
            inputs[np.flatnonzero(places >= 0), at + places[places >= 0]] = 1
            if strange:
                notes.append(
                    f"Not among the training rows' values of {title}, so taken as missing: {_listed(strange, 5)}."
                )
        else:
            numbers = as_numbers(table.frame[title], table.decimal, required=True)
            missing = np.isnan(numbers)
            if is_image and not ((numbers >= 0) & (numbers <= 255)).all():
                raise GlassnetError(
                    f"The pixel column {title!r} has a gap, or a value outside 0 to 255."
                )
            inputs[:, at] = (
                numbers
                if is_image
                else np.where(missing, 0, (numbers - column["mean"]) / column["spread"]).clip(
                    -1e6, 1e6
                )
            )
            if column.get("gaps"):
                inputs[:, at + 1] = missing
            gaps += [f"{title} ({missing.sum():,})"] * bool(missing.any())
        at += 1 if is_image else len(_input_names(column))
    notes += [f"Gaps filled with the training mean: {_listed(gaps)}."] * bool(gaps)
    return Examples(
        np.ascontiguousarray(inputs).view(np.ndarray if is_image else Encoded),
        np.zeros(count, np.int32),
        255 if is_image else 1,
    ), notes


def encode_examples(table: Table, about: About) -> tuple[Examples, list[str]]:
    goal = about["table"]["target"]
    (examples, notes), (targets, usable) = encode_inputs(table, about), _targets(table, goal, about)
    if "classes" not in about:
        mean, spread = about.get("target_scale", (0, 1))
        targets = ((targets - mean) / spread).astype(np.float32)[:, None]
    examples.targets = targets
    if usable.all():
        return examples, notes
    return examples.take(usable), [*notes, f"Dropped {(~usable).sum():,} rows that have no {goal}."]


def as_pixel_table(table: Table, about: About) -> About:
    """Let a model that was trained on pictures read rows of pixels, with or without a label."""
    names, pixels = list(table.frame.columns), math.prod(about.get("image", [0]))
    if not pixels or len(names) not in (pixels, pixels + 1):
        need = (
            f"{pixels} pixels in each row" if pixels else "arrays of numbers, as it was trained on"
        )
        raise GlassnetError(f"The table has {len(names)} columns, but this model needs {need}.")
    goal = _default_target(table, 1) if len(names) > pixels else "label"
    columns = [{"name": name} for name in names if name != goal]
    return about | {"table": {"target": goal, "names": names, "columns": columns, "decimal": "."}}


def as_number_table(table: Table) -> About:
    """Let a model that was trained on plain arrays read a table's columns just as they are."""
    names = list(table.frame.columns)
    columns = [{"name": name, "mean": 0, "spread": 1, "gaps": False} for name in names]
    return {
        "inputs": names,
        "table": {"target": None, "names": names, "columns": columns, "decimal": "."},
    }
