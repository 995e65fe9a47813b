"""From a table's columns to a network's inputs, in the way that a model's `about` records."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glassnet.data.dataset import Array, Examples
from glassnet.data.tables.reading import Table, with_column
from glassnet.data.tables.values import as_numbers, as_text, category_key
from glassnet.encoded import encoded
from glassnet.errors import GlassnetError, unknown
from glassnet.memory import require_memory

About = dict[str, Any]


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


def checksum(examples: Examples) -> int:
    return zlib.crc32(
        np.ascontiguousarray(examples.stored).data, zlib.crc32(examples.targets.tobytes())
    )


def _categories(table: Table, title: str, known: list[str]) -> tuple[Array, list[str]]:
    """Each cell's place among the known categories (−1 if it has none), and the ones not known."""
    codes, texts = as_text(table.frame[title])
    places = {category_key(text): i for i, text in enumerate(known)}
    mapped = [places.get(category_key(text), -1) for text in texts]
    strange = [text for text, i in zip(texts, mapped, strict=True) if i < 0]
    return np.array([*mapped, -1])[codes], strange


def encode_targets(table: Table, goal: str, about: About) -> tuple[Array, Array]:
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


def input_names(column: About) -> list[str]:
    if "categories" in column:
        return [f"{column['name']} = {category}" for category in column["categories"]]
    return [column["name"]] + ([f"{column['name']} is missing"] if column["gaps"] else [])


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def aligned(table: Table, about: About, with_target: bool = False) -> Table:
    """The table under the column names that the model knows: by name, or without a header by place."""
    known = about["table"]
    frame = table.frame
    if with_target and table.target:  # it was given apart, so it has no place among the columns
        inputs = aligned(replace(table, frame=frame.drop(columns=table.target), target=None), about)
        return replace(
            inputs, frame=with_column(inputs.frame, known["target"], frame[table.target])
        )
    wanted = [column["name"] for column in known["columns"]]
    if with_target:
        wanted.append(known["target"])
    keys = {_key(title): title for title in frame.columns}
    keys |= {title: title for title in frame.columns}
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
        f"The model needs the columns {listed(lacking or wanted)}, but the table has {listed(list(frame.columns))}."
    )


def encode_inputs(table: Table, about: About) -> tuple[Examples, list[str]]:
    """One row of inputs for each row of an aligned table, and notes on what was filled in."""
    columns, count = about["table"]["columns"], len(table.frame)
    no_targets = np.zeros(count, np.int32)
    if "image" in about:
        return Examples(encoded(_pixels(table, columns), about), no_targets, 255), []
    require_memory(8 * count * len(about["inputs"]), "This table", "Use fewer rows or columns.")
    inputs = np.zeros((count, len(about["inputs"])), np.float32, order="F")
    at, notes, gaps = 0, [], []
    for column in columns:
        title = column["name"]
        if "categories" in column:
            places, strange = _categories(table, title, column["categories"])
            inputs[np.flatnonzero(places >= 0), at + places[places >= 0]] = 1
            if strange:
                notes.append(
                    f"Not among the training rows' values of {title}, so taken as missing: {listed(strange, 5)}."
                )
        else:
            numbers = as_numbers(table.frame[title], table.decimal, required=True)
            missing = np.isnan(numbers)
            scaled = (numbers - column["mean"]) / column["spread"]
            inputs[:, at] = np.where(missing, 0, scaled).clip(-1e6, 1e6)
            if column["gaps"]:
                inputs[:, at + 1] = missing
            if missing.any():
                gaps.append(f"{title} ({missing.sum():,})")
        at += len(input_names(column))
    if gaps:
        notes.append(f"Gaps filled with the training mean: {listed(gaps)}.")
    return Examples(encoded(np.ascontiguousarray(inputs), about), no_targets), notes


def _pixels(table: Table, columns: list[About]) -> Array:
    """As bytes, from a table that runs to 255 or to 1."""
    require_memory(5 * len(table.frame) * len(columns), "This table", "Use fewer rows.")
    pixels = np.zeros((len(table.frame), len(columns)), np.float32, order="F")
    for at, column in enumerate(columns):
        numbers = as_numbers(table.frame[column["name"]], table.decimal, required=True)
        if not ((numbers >= 0) & (numbers <= 255)).all():
            raise GlassnetError(
                f"The pixel column {column['name']!r} has a gap, or a value outside 0 to 255."
            )
        pixels[:, at] = numbers
    if pixels.max() <= 1:
        pixels *= 255
    return np.rint(pixels, out=pixels).astype(np.uint8, order="C")


def encode_examples(table: Table, about: About) -> tuple[Examples, list[str]]:
    goal = about["table"]["target"]
    examples, notes = encode_inputs(table, about)
    targets, usable = encode_targets(table, goal, about)
    if "classes" not in about:
        mean, spread = about.get("target_scale", (0, 1))
        targets = ((targets - mean) / spread).astype(np.float32)[:, None]
    examples.targets = targets
    if usable.all():
        return examples, notes
    return examples.take(usable), [*notes, f"Dropped {(~usable).sum():,} rows that have no {goal}."]
