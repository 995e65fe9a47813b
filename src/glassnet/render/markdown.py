"""Pages as Markdown, and calculations as plain text."""

import re

from glassnet.core.tape import Array
from glassnet.explanations.worked.lines import short
from glassnet.render.blocks import (
    Bar,
    Block,
    Code,
    Heading,
    Matrices,
    NewPage,
    Page,
    Table,
    Text,
    Working,
    harmless,
)


def cells_of(matrix: Array) -> list[list[str]]:
    return [[short(round(value, 4)) for value in row] for row in matrix.tolist()]


def as_text(block: Working | Matrices) -> str:
    if isinstance(block, Working):
        width = max(len(line.name) for line in block.lines)
        return "\n".join(f"{line.name:<{width}} = {line.right_side}" for line in block.lines)
    columns = []
    for part in block.parts:
        cells = [] if isinstance(part, str) else cells_of(part)
        width = max((len(cell) for row in cells for cell in row), default=0)
        columns.append(
            [f"[{' '.join(cell.rjust(width) for cell in row)}]" for row in cells] or [str(part)]
        )
    height = max(map(len, columns))
    padded = [
        [" " * len(x[0])] * ((height - len(x)) // 2) + x + [" " * len(x[0])] * height
        for x in columns
    ]
    return "\n".join(" ".join(column[row] for column in padded).rstrip() for row in range(height))


def text(value: str) -> str:
    """Whatever Markdown, HTML or a formula renderer would act on is escaped."""
    escaped = re.sub(r"[\\`*_\[\]<>&$|#~!]", r"\\\g<0>", " ".join(harmless(value).splitlines()))
    return re.sub(r"^(\d*)([-+.)]) ", r"\1\\\2 ", escaped)


def _fenced(code: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", code))]))
    return f"{fence}text\n{harmless(code)}\n{fence}"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"## {text(block.text)}"
        case Text():
            return f"**{text(block.text.strip())}**" if block.tone == "strong" else text(block.text)
        case Code():
            return _fenced(block.text)
        case Working() | Matrices():
            return _fenced(as_text(block))
        case Table():
            rows = [[text(title.removeprefix(">")) for title in block.columns]]
            rows.append(["--:" if title.startswith(">") else "---" for title in block.columns])
            rows += [
                ["" if isinstance(cell, Bar) else text(cell) for cell in row] for row in block.rows
            ]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case NewPage():
            return "---"
    return ""


def document(page: Page) -> str:
    title = page.title and f"# {text(page.title)}"
    return "\n\n".join(filter(None, [title, *map(_block, page.blocks)])) + "\n"
