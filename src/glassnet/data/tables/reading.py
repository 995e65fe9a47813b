"""Finding the table in a file: its separator, its header, and the rows that are not data."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from glassnet.data.tables.values import decimal_mark_of, is_missing, is_number
from glassnet.data.text import read_text
from glassnet.errors import GlassnetError, look_up

SEPARATORS = ["\t", ";", "|", ",", " "]
SAMPLE_LINES = 120
MAX_COLUMNS, MAX_UNPACKED_BYTES = 20_000, 10**9
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|average|mean", re.IGNORECASE)
Row = list[str]


@dataclass
class Table:
    frame: Any  # a pandas DataFrame
    has_header: bool = True
    decimal: str | None = "."
    notes: list[str] = field(default_factory=list)


def read_table(path: Path, header: bool | None = None, decimal: str | None = None) -> Table:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        text, notes = _first_sheet(path)
        table = parse_table(text, path.name, header, decimal or "point")
        table.notes[:0] = notes
        return table
    return parse_table(read_text(path), path.name, header, decimal)


def _first_sheet(path: Path) -> tuple[str, list[str]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        with (
            warnings.catch_warnings(action="ignore"),
            pd.ExcelFile(path, engine="openpyxl") as book,
        ):
            sheets = (
                (name, book.parse(name, header=None, dtype=object, na_filter=False))
                for name in book.sheet_names
            )
            name, sheet = next((name, sheet) for name, sheet in sheets if min(sheet.shape) > 1)
            notes = [
                f"Read the sheet {name!r}, the first of {len(book.sheet_names)} that holds a table."
            ]
            return sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n"), notes * (
                len(book.sheet_names) > 1
            )
    except Exception as error:  # the reader raises many kinds
        raise GlassnetError(
            f"Cannot read {path} as a spreadsheet: {str(error) or 'no sheet holds a table'}."
        ) from None


def _rows(lines: list[str], separator: str) -> list[tuple[int, Row]]:
    """Each row that is not empty, with the number of lines before it."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    reader, rows, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], 0
    try:
        for row in reader:
            rows += [(start, [cell.strip() for cell in row])] * any(map(str.strip, row))
            start = reader.line_num
    except csv.Error:
        return []
    return rows


def _fit(rows: list[tuple[int, Row]]) -> tuple[bool, float, bool]:
    """How well a separator works: most rows have the same several cells, and many are numbers."""
    width, count = Counter(len(row) for _, row in rows).most_common(1)[0] if rows else (0, 0)
    cells = [cell for _, row in rows[-8:] for cell in row[:50] if not is_missing(cell)]
    regular = width > 1 and count >= 0.5 * len(rows)
    return (
        regular,
        round(sum(map(is_number, cells)) / max(1, len(cells)), 1),
        count >= 0.9 * len(rows),
    )


def _find_start(rows: list[Row], name: str, header: bool | None) -> tuple[int | None, int]:
    """Which row is the header, if any, and which is the first of the data."""
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width] or [[""] * width]
    columns = [
        [cell for cell in column if not is_missing(cell)] for column in zip(*body, strict=True)
    ]
    numeric = [
        i
        for i, cells in enumerate(columns)
        if cells and sum(map(is_number, cells)) > 0.8 * len(cells)
    ]
    filled = [len(set(filter(None, row))) for row in rows]

    def is_data(row: Row) -> bool:
        cells = [row[i] for i in numeric if i < len(row) and not is_missing(row[i])]
        return (
            len(row) >= width - 1
            and sum(map(bool, row)) > 1
            and sum(map(is_number, cells)) > len(cells) / 2
        )

    wide = next(
        (
            i
            for i, row in enumerate(rows)
            if sum(map(bool, row)) > max(1, sum(map(bool, columns)) / 2)
        ),
        0,
    )
    first = next((i for i, row in enumerate(rows) if is_data(row)), wide) if numeric else wide
    above = max(
        range(first), key=lambda i: (filled[i], len(rows[i]) == width, -abs(i - wide)), default=None
    )
    if above is not None and above >= wide and header is not False:
        return above, first
    if header is None:
        top, rest = rows[first], rows[first + 1 :]
        texts = [i for i in range(min(width, len(top))) if i not in numeric and columns[i]]
        repeating = [i for i in texts if len(set(columns[i])) <= len(columns[i]) / 3]
        odd = [
            top[i]
            for i in repeating
            if not is_missing(top[i]) and all(row[i : i + 1] != [top[i]] for row in rest)
        ]
        numbered = [[str(n + start) for n in range(width - 1)] for start in (0, 1)]
        counts_up = width > 2 and (top[1:] in numbered or top[:-1] in numbered)
        counts_up &= width > 20 or not all(cell.isdigit() for i in numeric for cell in columns[i])
        header = counts_up or (not numeric and len(odd) == len(repeating))
        mixed = any(
            not is_number(top[i]) and not is_missing(top[i]) for i in numeric if i < len(top)
        )
        years = (
            odd
            and len(odd) == len(repeating)
            and filled[first] == width
            and all(top[i].isdigit() for i in numeric)
        )
        if not header and (mixed or years):
            raise GlassnetError(
                f"The first row of {name} ({', '.join(top[:5])}) could be names or data. Say which with `header`."
            )
    return (first, first + 1) if header else (None, first)


def parse_table(
    text: str, name: str, header: bool | None = None, decimal: str | None = None
) -> Table:
    data = unicodedata.normalize("NFC", text).rstrip("\x1a").encode()
    lines = [line.decode() for line in islice(io.BytesIO(data), SAMPLE_LINES)]
    if max(map(len, lines), default=0) > 50 * MAX_COLUMNS:
        raise GlassnetError(
            f"{name} has a line too long for a table; the limit is {MAX_COLUMNS:,} columns."
        )
    splits = {separator: _rows(lines, separator) for separator in SEPARATORS}
    fits = {separator: _fit(rows) for separator, rows in splits.items()}
    # Spaces occur inside names and dates too, so they separate only if nothing else does as well.
    separator = max(
        fits,
        key=lambda s: (fits[s][0], fits[s][1] - 0.45 * (s == " ") + 0.6 * (s in "\t;"), fits[s][2]),
    )
    if not fits[separator][0]:
        separator = "\x1f"  # a single column
        splits[separator] = _rows(lines, separator)
    starts, rows = [start for start, _ in splits[separator]], [row for _, row in splits[separator]]
    top, first = _find_start(rows, name, header) if rows else (None, 0)
    if first >= len(rows):
        raise GlassnetError(f"{name} has no rows of data.")
    width = max(map(len, rows[first if top is None else top :]))
    if width > MAX_COLUMNS:
        raise GlassnetError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")

    marks = Counter(decimal_mark_of(cell) for row in rows[first:] for cell in row[:100])
    seen = max(".,", key=marks.__getitem__) if marks["."] + marks[","] else None
    mark = look_up("decimal mark", decimal, {"point": ".", "comma": ","}) if decimal else seen
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.BytesIO(data[sum(len(line.encode()) for line in lines[: starts[first]]) :]),
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),  # one spare, to notice a row with too many cells
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NA", "?"],
                decimal="," if mark == "," else ".",
            )
    except (pd.errors.ParserError, ValueError) as error:
        problem = str(error).rpartition("error: ")[2].strip()
        raise GlassnetError(
            f"{name} is not a regular table, counting from its first row of data: {problem}."
        ) from None

    names = [] if top is None else rows[top]
    usual = Counter(map(len, rows[first:])).most_common(1)[0][0]
    if (
        names
        and usual == len(names) + 1
        and all(row[-1] for row in rows[first:])
        and frame[0].is_unique
        and separator == " "
    ):
        names = ["", *names]  # R gives the column of row names no title
    skipped = first - (top is not None)
    notes = [f"Skipped {skipped} line{'s' * (skipped > 1)} above the data."] * bool(skipped)
    frame = _without_extras(frame, names, notes)
    _check_shape(frame, len(names) or usual, separator, name)
    return Table(_named(frame, names), top is not None, mark, notes)


def _without_extras(frame: Any, names: Row, notes: list[str]) -> Any:
    """Drop empty rows, repeated headers, and totals or remarks at the bottom."""
    frame = frame[frame.notna().any(axis=1)]
    if len(names) > 1 and not pd.api.types.is_numeric_dtype(frame[1]):
        frame = frame[(frame[0].fillna("") != names[0]) | (frame[1] != names[1])]
    used = int(frame.notna().any().sum())
    for _ in range(min(20, len(frame) - 1)):
        cells = [str(cell).strip() for cell in frame.iloc[-1].dropna()]
        is_remark = used > 2 and len(cells) == 1 and not is_number(cells[0])
        if not is_remark and not (
            TOTAL.fullmatch(cells[0]) and (frame == cells[0]).sum().sum() == 1
        ):
            break
        notes.append(f"Skipped the closing line {cells[0][:40]!r}.")
        frame = frame.iloc[:-1]
    return frame.reset_index(drop=True)


def _check_shape(frame: Any, width: int, separator: str, name: str) -> None:
    """In a row with too many cells, or too few with only spaces between, cells are in wrong columns."""
    long = frame.iloc[:, width:].notna().any(axis=1)
    if long.any():
        raise GlassnetError(
            f"In {name}, data row {long.argmax() + 1:,} has more cells than the {width} columns. "
            "Put quotes around any text or decimal comma that holds the separator."
        )
    if (
        separator == " "
        and (short := frame[width - 1].isna()).any()
        and not frame.iloc[:, : width - 1].isna().any().any()
    ):
        raise GlassnetError(
            f"In {name}, data row {short.argmax() + 1:,} lacks a cell. Save it with commas or tabs."
        )


def _named(frame: Any, names: Row) -> Any:
    titles = [" ".join(title.replace("\u200b", "").split()) for title in names] + [""] * len(
        frame.columns
    )
    kept = [i for i in frame.columns if titles[i] or frame[i].notna().any()]
    unique: list[str] = []
    for place, i in enumerate(kept, 1):
        title = titles[i] or f"column {place}"
        unique.append(f"{title} ({place})" if title in unique[-2000:] else title)
    return frame[kept].set_axis(unique, axis=1)
