"""Reading a column's cells as numbers or as text, however people wrote them."""

import re
import unicodedata
from typing import Any

import numpy as np

from glassnet.errors import GlassnetError, needed_for

with needed_for("Reading tables"):
    import pandas as pd

MISSING = {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "n.a", "n.a.", "\\n"}
MISSING_NUMBER = MISSING | set("none - -- – — . missing unknown #div/0! #value! #num!".split())
NUMBER = re.compile(r"[-+]?((\d{1,3}([.,]\d{2,3})*[.,]\d{3}|\d+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_DECORATION = re.compile(r"[$€£¥₹%'’\u200b\ufeff]|(?<=\d)\s(?=\d{3}(?!\d))")
SHARE_OF_NUMBERS = 0.9  # above this, a cell that is no number is a slip and not a category


def bare(cell: str) -> str:
    """Without currency signs and grouping spaces, and with (5), 5- and −5 as -5."""
    cell = _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).strip().replace("−", "-")
    return re.sub(r"^\((.*\d)\)$|^(\d[\d.,]*)-$", r"-\1\2", cell)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(bare(cell)) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING_NUMBER


def decimal_mark_of(cell: str) -> str | None:
    """What a number shows the decimal mark to be. 1,234 and 12 show nothing."""
    digits = bare(cell).lstrip("+-")
    marks = re.findall("[.,]", digits) if NUMBER.fullmatch(digits) else []
    if len(marks) > 1 and len(set(marks)) == 1:  # 1.234.567, unless it is a date
        return (
            {".": ",", ",": "."}[marks[0]] if re.fullmatch(r"\d{1,3}([.,]\d{3})+", digits) else None
        )
    return None if not marks or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits) else marks[-1]


def _to_number(cell: str, decimal: str) -> float:
    whole, mark, fraction = bare(cell).partition(decimal)
    group = "," if decimal == "." else "."
    if not is_number(cell) or (
        group in whole and not re.fullmatch(r"[-+]?\d{1,3}(.\d{2,3})*.\d{3}", whole)
    ):
        return np.nan
    try:
        return float(whole.replace(group, "") + ("." if mark else "") + fraction)
    except ValueError:
        return np.nan


def as_numbers(column: Any, decimal: str | None, required: bool = False) -> Any:
    """The column as floats with NaN for what is missing, or None if it holds text."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        wrong = np.abs(numbers) > 1e100
    else:
        codes, cells = pd.factorize(column.dropna().astype(str).reindex(column.index))
        sample = [cell for cell in cells[codes[codes >= 0][:2000]] if not is_missing(cell)]
        if not required and (
            not sample or np.mean(list(map(is_number, sample))) < SHARE_OF_NUMBERS
        ):
            return None
        mark = _column_mark(column.name, list(cells), decimal)
        numbers = np.array([*(_to_number(cell, mark) for cell in cells), np.nan])[codes]
        wrong = ~(np.abs(numbers) <= 1e100) & ~np.array([*map(is_missing, cells), True])[codes]
    if wrong.any():
        first = int(wrong.argmax())
        raise GlassnetError(
            f"The column {column.name!r} holds numbers, but data row {first + 1:,} has {str(column.iloc[first])[:40]!r}. "
            "Correct or empty that cell"
            + ("." if required else ", or leave the column out with `ignore`.")
        )
    return numbers


def _column_mark(name: str, cells: list[str], decimal: str | None) -> str:
    marks = [mark for cell in cells[:5000] if (mark := decimal_mark_of(cell))]
    unclear = next((cell for cell in cells if "," in cell and is_number(cell)), None)
    if not marks and not decimal and unclear:
        raise GlassnetError(
            f"In the column {name!r}, the comma in {unclear!r} could mark decimals or thousands. "
            "Say which with `decimal`: comma or point."
        )
    return max(".,", key=marks.count) if marks else decimal or "."


def category_key(text: str) -> str:
    """What two spellings of one category have in common. In short codes such as Aa, case counts."""
    text = re.sub(r"(?<=[^\W\d])\.$", "", unicodedata.normalize("NFKC", text))
    return text.casefold() if len(text) > 2 else text


def as_text(column: Any) -> tuple[Any, list[str]]:
    """A code for each cell (−1 if missing), and each code's commonest spelling."""
    codes, cells = pd.factorize(column)
    found: dict[str, tuple[int, str]] = {}
    renumbered = np.full(len(cells) + 1, -1)
    spellings = list(cells)
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable").tolist():
        text = " ".join(str(spellings[code]).split())
        text = text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text
        if (key := category_key(text)).casefold() not in MISSING:
            renumbered[code] = found.setdefault(key, (len(found), text))[0]
    return renumbered[codes], [text for _, text in found.values()]
