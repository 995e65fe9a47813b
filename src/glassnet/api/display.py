"""Showing and saving results. Importing this makes every result display itself in a notebook."""

from typing import Any

from glassnet.files import PathLike
from glassnet.render import figures as drawing
from glassnet.render import html, reports
from glassnet.render.pages import page


def show(result: object) -> None:
    """Print any result the way the command line does."""
    from glassnet.render.terminal import print_page

    print_page(page(result))


def report(result: object, path: PathLike) -> None:
    """Save a result as a page (.html, .md or .tex), or its figures as .png, .svg or .pdf."""
    reports.write_report(page(result), path)


def figures(result: object) -> dict[str, Any]:
    """A result's figures by title, as Matplotlib figures that you can change and save."""
    return {figure.title: drawing.draw([figure]) for figure in reports.figures_of(page(result))}


for kind in page.registry.keys() - {object}:
    kind._repr_html_ = lambda result: html.fragment(page(result))
