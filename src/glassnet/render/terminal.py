"""Pages in a terminal."""

import numpy as np

from glassnet.errors import needed_for
from glassnet.render.blocks import (
    NEGATIVE,
    POSITIVE,
    Bar,
    Code,
    Figure,
    Heading,
    Matrices,
    NewPage,
    Page,
    Pixels,
    Table,
    Text,
    Working,
    harmless,
)
from glassnet.render.markdown import as_text

with needed_for("Printing a result"):
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text as RichText

BAR_WIDTH = 12
SET_APART = Table | Pixels | Matrices
TONES = {"plain": "", "strong": "bold", "quiet": "dim"}


def print_page(page: Page, console: Console | None = None) -> None:
    console = console or Console(force_jupyter=False)
    if not console.is_terminal:
        console.width = 110
    width = min(console.width, 100)
    previous = None
    for block in [Heading(page.title), *page.blocks] if page.title else page.blocks:
        if isinstance(block, Figure | NewPage):
            continue
        if previous and (isinstance(block, Heading | SET_APART) or isinstance(previous, SET_APART)):
            console.print()
        match block:
            case Heading(text):
                console.print(RichText(harmless(text), "bold underline"))
            case Text(text, tone):
                console.print(RichText(harmless(text), TONES[tone]), width=width)
            case Code(text):
                console.print(RichText("  " + harmless(text).replace("\n", "\n  ")), soft_wrap=True)
            case Table():
                console.print(_table(block, console.options.ascii_only))
            case Working() | Matrices():
                console.print(RichText("  " + as_text(block).replace("\n", "\n  ")), soft_wrap=True)
            case Pixels():
                console.print(RichText(_picture(block)), soft_wrap=True)
        previous = block


def _table(block: Table, ascii_only: bool) -> RichTable:
    table = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, show_header=any(block.columns), padding=(0, 1, 0, 0)
    )
    for title in block.columns:
        header = RichText(harmless(title.removeprefix(">")))
        right = title.startswith(">")
        table.add_column(header, justify="right" if right else "left", overflow="fold")
    for index, row in enumerate(block.rows):
        cells = [_bar(x, ascii_only) if isinstance(x, Bar) else RichText(harmless(x)) for x in row]
        table.add_row(*cells, style="bold" if index in block.marked else None)
    return table


def _bar(bar: Bar, ascii_only: bool) -> RichText:
    whole, eighths = divmod(round(min(1, abs(np.nan_to_num(bar.share))) * BAR_WIDTH * 8), 8)
    if bar.share < 0:  # another texture as well as another colour, for output without colour
        return RichText(("-" if ascii_only else "▒") * (whole + (eighths > 3)), NEGATIVE)
    return RichText(
        "#" * whole if ascii_only else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), POSITIVE
    )


def _picture(block: Pixels) -> str:
    """Characters are twice as tall as they are wide, so each stands for two rows of pixels."""
    image = block.image[: len(block.image) // 2 * 2]
    shades = (image[::2] + image[1::2]).clip(0, 2) / 2
    lines = ["".join(" .:+#@"[round(shade * 5)] for shade in row) for row in shades.tolist()]
    edge = "  +" + "-" * image.shape[1] + "+"
    return "\n".join([edge, *(f"  |{line}|" for line in lines), edge])
