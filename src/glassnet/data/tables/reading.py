"""Finding the table in a file: its separator, its header, and the rows that are not data."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from glassnet.data.tables.header import Row, Start
from glassnet.data.tables.values import decimal_mark_of, is_missing, is_number
from glassnet.data.text import read_text
from glassnet.errors import GlassnetError, look_up, needed_for

with needed_for("Reading tables"):
    import pandas as pd

SEPARATORS = ["\t", ";", "|", ",", " "]
SINGLE_COLUMN = "\x1f"  # a separator that never occurs
SAMPLE_LINES = 120
MAX_COLUMNS = 20_000
MAX_UNPACKED_BYTES = 10**9
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|average|mean", re.IGNORECASE)


@dataclass
class Table:
    frame: Any  # a pandas DataFrame
    has_header: bool = True
    decimal: str | None = "."
    notes: list[str] = field(default_factory=list)
    separator: str = ","  # as pandas would take it
    target: str | None = None  # if it was given apart from the inputs
    as_typed: Callable[[], Any] | None = None  # gives the frame with cells as the file has them


def with_column(frame: Any, name: str, values: Any) -> Any:
    others = frame.drop(columns=name, errors="ignore")
    return pd.concat([others, pd.Series(values, frame.index, name=name)], axis=1)


def read_table(path: Path, header: bool | None = None, decimal: str | None = None) -> Table:
    is_book = path.suffix.lower() in (".xlsx", ".xlsm")
    text, notes = _first_sheet(path) if is_book else (read_text(path), [])
    parse = partial(parse_table, text, path.name, header, decimal or ("point" if is_book else None))
    table = replace(parse(), separator=",") if is_book else parse()
    return replace(table, notes=notes + table.notes, as_typed=lambda: parse(as_typed=True).frame)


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
            text = sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
            count = len(book.sheet_names)
            note = f"Read the sheet {name!r}, the first of {count} that holds a table."
            return text, [note] if count > 1 else []
    except Exception as error:  # the reader raises many kinds
        raise GlassnetError(
            f"Cannot read {path} as a spreadsheet: {str(error) or 'no sheet holds a table'}."
        ) from None


def _rows(lines: list[str], separator: str) -> list[tuple[int, Row]]:
    """Each row that is not empty, with the number of lines before it."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    start = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                rows.append((start, [cell.strip() for cell in row]))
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


def _separator(lines: list[str]) -> str:
    fits = {separator: _fit(_rows(lines, separator)) for separator in SEPARATORS}

    def merit(separator: str) -> tuple[bool, float, bool]:
        """Spaces occur inside names and dates too; tabs and semicolons hardly ever do."""
        regular, numbers, very_regular = fits[separator]
        return regular, numbers + {" ": -0.45, "\t": 0.6, ";": 0.6}.get(separator, 0), very_regular

    best = max(fits, key=merit)
    return best if fits[best][0] else SINGLE_COLUMN


def _decimal_mark(rows: list[Row], separator: str, name: str) -> str | None:
    """The one that the numbers show, if any. A table that looks European must show one."""
    cells = [cell for row in rows for cell in row[:100]]
    marks = Counter(map(decimal_mark_of, cells))
    if marks["."] or marks[","]:
        return max(".,", key=marks.__getitem__)
    grouped = [cell for cell in cells if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell)]
    if grouped and (separator == ";" or (separator == "\t" and all(x[-1] == "0" for x in grouped))):
        raise GlassnetError(
            f"In {name}, the point in {grouped[0]!r} could mark decimals or thousands. Say which the decimal mark is with `decimal`: point or comma."
        )
    return None


def parse_table(
    text: str,
    name: str,
    header: bool | None = None,
    decimal: str | None = None,
    as_typed: bool = False,
) -> Table:
    """With `as_typed`, every cell stays the text that it is in the file."""
    data = unicodedata.normalize("NFC", text).rstrip("\x1a").encode()
    lines = [line.decode() for line in islice(io.BytesIO(data), SAMPLE_LINES)]
    if max(map(len, lines), default=0) > 50 * MAX_COLUMNS:
        raise GlassnetError(
            f"{name} has a line too long for a table; the limit is {MAX_COLUMNS:,} columns."
        )
    separator = _separator(lines)
    numbered = _rows(lines, separator)
    rows = [row for _, row in numbered]
    top, first = Start(rows).find(name, header) if rows else (None, 0)
    if first >= len(rows):
        raise GlassnetError(f"{name} has no rows of data.")
    width = max(map(len, rows[first if top is None else top :]))
    if width > MAX_COLUMNS:
        raise GlassnetError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")

    if decimal:
        mark: str | None = look_up("decimal mark", decimal, {"point": ".", "comma": ","})
    else:
        mark = _decimal_mark(rows[first:], separator, name)
    body = data[sum(len(line.encode()) for line in lines[: numbered[first][0]]) :]
    empty_row = rb'\n(?:[ \t%s]|"")*(?=\n|\Z)' % re.escape(separator.encode())
    body = re.sub(empty_row, b"", body)
    between = r"\s+" if separator == " " else separator
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.BytesIO(body),
                sep=between,
                names=range(width + 1),  # one spare, to notice a row with too many cells
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""] if as_typed else ["", "NA", "?"],
                dtype=str if as_typed else None,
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
    notes = (
        [f"Skipped {skipped} line{'s' if skipped > 1 else ''} above the data."] if skipped else []
    )
    frame = _without_extras(frame, names, notes)
    if len(frame) < body.count(b"\n"):
        _check_quotes(frame, separator, usual, name)
    _check_shape(frame, len(names) or usual, separator, name)
    return Table(_named(frame, names), top is not None, mark, notes, between)


def _without_extras(frame: Any, names: Row, notes: list[str]) -> Any:
    """Drop repeated headers, and totals or remarks at the bottom."""
    if len(names) > 1 and not pd.api.types.is_numeric_dtype(frame[1]):
        frame = frame[
            frame[0].notna().ne(bool(names[0]))
            | (frame[0].notna() & frame[0].ne(names[0]))
            | (frame[1] != names[1])
        ]
    used = int(frame.notna().any().sum())
    for _ in range(min(20, len(frame) - 1)):
        cells = [str(cell).strip() for cell in frame.iloc[-1].dropna()]
        if not cells:
            break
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


def _check_quotes(frame: Any, separator: str, width: int, name: str) -> None:
    """A quote that is never closed swallows the rows up to the next one."""
    for title in frame.select_dtypes(exclude=["number", "bool"]):
        cells = frame[title].fillna("").astype(str)
        swallowed = cells.str.contains("\n") & (
            cells.str.count(re.escape(separator)) >= max(1, width - 1)
        )
        if swallowed.any():
            raise GlassnetError(
                f"In {name}, a quotation mark in data row {swallowed.argmax() + 1:,} is not closed, and takes in the rows after it."
            )


def _named(frame: Any, names: Row) -> Any:
    titles = [" ".join(title.replace("\u200b", "").split()) for title in names]
    titles += [""] * len(frame.columns)
    kept = [i for i in frame.columns if titles[i] or frame[i].notna().any()]
    unique: list[str] = []
    for place, i in enumerate(kept, 1):
        title = titles[i] or f"column {place}"
        unique.append(f"{title} ({place})" if title in unique[-2000:] else title)
    return frame[kept].set_axis(unique, axis=1)
