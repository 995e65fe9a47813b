"""Saving a page to a file, in the format that the file's name asks for."""

from pathlib import Path

from glassnet.errors import GlassnetError
from glassnet.files import PathLike, atomic_write, check_writable, write_text
from glassnet.render import figures, html, latex, markdown
from glassnet.render.blocks import Figure, Page, Pixels

TEXT_FORMATS = {"html": html.document, "md": markdown.document, "tex": latex.document}


def check_report_path(path: PathLike) -> Path:
    path = check_writable(path)
    known = [*TEXT_FORMATS, *figures.FORMATS]
    if path.suffix[1:].lower() not in known:
        raise GlassnetError(
            f"A report's name must end in .{', .'.join(known)}, unlike {path.name}."
        )
    return path


def figures_of(page: Page) -> list[Figure]:
    drawn = [block for block in page.blocks if isinstance(block, Figure)]
    return drawn or [figures.of_pixels(block) for block in page.blocks if isinstance(block, Pixels)]


def write_report(page: Page, path: PathLike) -> None:
    """The whole page as text, or all of its figures on one sheet."""
    path = check_report_path(path)
    kind = path.suffix[1:].lower()
    if kind in TEXT_FORMATS:
        write_text(path, TEXT_FORMATS[kind](page))
    elif drawn := figures_of(page):
        with atomic_write(path) as draft:
            draft.write_bytes(figures.as_bytes(drawn, kind))
    else:
        raise GlassnetError("This result has no figures. Save it as .html instead.")
