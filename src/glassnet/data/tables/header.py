"""Telling a table's title lines, header and data apart."""

import re
from collections import Counter

from glassnet.data.tables.values import is_missing, is_number
from glassnet.errors import GlassnetError

Row = list[str]


class Start:
    """Judges the first rows by how they differ from the later ones, which must be data."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
        body = [row for row in rows[len(rows) // 2 :] if len(row) == self.width] or [
            [""] * self.width
        ]
        self.columns = [
            [x for x in column if not is_missing(x)] for column in zip(*body, strict=True)
        ]
        self.numeric = [
            i for i, x in enumerate(self.columns) if x and sum(map(is_number, x)) > 0.8 * len(x)
        ]

    def in_numeric_columns(self, row: Row) -> list[str]:
        return [row[i] for i in self.numeric if i < len(row) and not is_missing(row[i])]

    def is_data(self, row: Row) -> bool:
        cells, filled = self.in_numeric_columns(row), sum(map(bool, row))
        numbers = sum(map(is_number, cells)) > len(cells) / 2 if cells else filled == self.width
        return len(row) >= self.width - 1 and filled > (self.width > 1) and numbers

    def find(self, name: str, header: bool | None) -> tuple[int | None, int]:
        """Which row is the header, if any, and which is the first of the data."""
        rows = self.rows
        half = max(1, sum(map(bool, self.columns)) / 2)
        wide = next((i for i, row in enumerate(rows) if sum(map(bool, row)) > half), 0)
        first = (
            next((i for i, row in enumerate(rows) if self.is_data(row)), wide)
            if self.numeric
            else wide
        )

        def likeness(i: int) -> tuple[int, bool, int]:
            return len(set(filter(None, rows[i]))), len(rows[i]) == self.width, -abs(i - wide)

        top = max(range(first), key=likeness, default=-1)
        if top >= wide and header is not False:
            # A row of units is skipped, but not a row with gaps or slips.
            below = range(top + 1, first)
            cells = {i: "".join(self.in_numeric_columns(rows[i])) for i in below}
            return top, next(
                (i for i in below if not cells[i] or re.search(r"(?<![^\W\d])\d", cells[i])), first
            )
        if header is None:
            header = self.looks_like_names(first, name)
        return (first, first + 1) if header else (None, first)

    def looks_like_names(self, first: int, name: str) -> bool:
        """For a row that could pass as data: names may be numbers, and a table may be all text."""
        top = self.rows[first]
        rest = self.rows[first + 1 :]
        columns = self.columns
        texts = [
            i for i in range(min(self.width, len(top))) if i not in self.numeric and columns[i]
        ]
        categories = [i for i in texts if len(set(columns[i])) <= len(columns[i]) / 3]
        stands_out = all(
            not is_missing(top[i]) and all(row[i : i + 1] != [top[i]] for row in rest)
            for i in categories
        )
        numbered = [[str(n + start) for n in range(self.width - 1)] for start in (0, 1)]
        counts_up = self.width > 2 and (top[1:] in numbered or top[:-1] in numbered)
        all_whole = all(cell.isdigit() for i in self.numeric for cell in columns[i])
        if (counts_up and (self.width > 20 or not all_whole)) or (stands_out and not self.numeric):
            return True
        cells = self.in_numeric_columns(top)
        years = (
            len(cells) > 1
            and all(re.fullmatch(r"(19|20)\d\d", x) for x in cells)
            and cells == sorted(set(cells))
        )
        if (
            years
            or not all(map(is_number, cells))
            or (categories and stands_out and all(map(str.isdigit, cells)))
        ):
            raise GlassnetError(
                f"The first row of {name} ({', '.join(top[:5])}) could be names or data. Say which with `header`."
            )
        return False
