"""Pages as HTML that needs nothing outside itself: for a file, or for a notebook's cell."""

from base64 import b64encode
from html import escape

from glassnet.render import figures
from glassnet.render.blocks import (
    NEGATIVE,
    POSITIVE,
    Bar,
    Block,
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
from glassnet.render.markdown import cells_of

# Jupyter styles tables and code too. Naming the class twice makes these rules the stronger ones.
STYLE = """
.glassnet { font: var(--jp-content-font-size1, 16px)/1.5 system-ui, sans-serif; max-width: 56rem; }
& h1 { font-size: 1.5em; font-weight: 650; line-height: 1.25; margin: .6em 0; }
& h2 { font-size: 1.15em; font-weight: 650; margin: 1.6em 0 .4em; padding-bottom: .15em; border-bottom: 1px solid #8884; }
& p { margin: .5em 0; }
& .strong, & .marked { font-weight: 650; }
& .quiet, & figcaption { opacity: .72; }
& pre { font: .92em/1.5 ui-monospace, monospace; background: #8882; margin: .6em 0; padding: .5em .8em; border-radius: 6px; }
& pre { white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; }
& .scrolls { overflow-x: auto; }
& table { border-collapse: collapse; table-layout: auto; margin: .6em 0; font-size: 1em; font-variant-numeric: tabular-nums; }
& table tbody tr { background: none; }
& th, & td { padding: .1em .7em; line-height: 1.5; text-align: left; vertical-align: top; white-space: pre-wrap; }
& th { border-bottom: 1px solid #8888; }
& .whole { white-space: pre; }
& .right { text-align: right; }
& .bar { display: inline-block; height: .8em; border-radius: 2px; print-color-adjust: exact; }
& .ruled { width: 100%; }
& .ruled td { border-bottom: 1px solid #8886; padding-block: .3em; }
& .ruled td:nth-child(2) { width: 40%; }
& .matrices { display: flex; flex-wrap: wrap; align-items: center; gap: .6em; }
& .matrices table { border-inline: 1.5px solid; border-radius: 8px; border-collapse: separate; }
& .new-page { break-after: page; margin: 2em 0; }
& figure { margin: 1em 0; break-inside: avoid; }
& img { max-width: 100%; background: white; border-radius: 6px; }
@media print {
  .glassnet { font-size: 10pt; }
  & .new-page { border: 0; margin: 0; }
  & table { break-inside: avoid; }
  & h2, & p { break-after: avoid; }
}
""".replace("&", ".glassnet.glassnet")
SHORT_CELL = 14  # characters; a cell like ∂C/∂W⁽²⁾₁₁ is never broken over lines


def text(value: str) -> str:
    return escape(harmless(value))


def body(blocks: list[Block]) -> str:
    return "\n".join(map(_block, blocks))


def fragment(page: Page) -> str:
    """The two extra classes stop a notebook from reading $…$ in someone's text as a formula."""
    title = f"<h1>{text(page.title)}</h1>" if page.title else ""
    return f'<style>{STYLE}</style><div class="glassnet tex2jax_ignore mathjax_ignore">{title}\n{body(page.blocks)}</div>'


def document(page: Page) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><title>{text(page.title)}</title>'
        "<style>@media screen { .glassnet { margin: 2rem auto; padding: 0 1rem; } }</style></head>"
        f"<body>{fragment(page)}</body></html>\n"
    )


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"<h2>{text(block.text)}</h2>"
        case Text():
            return f'<p class="{block.tone}">{text(block.text)}</p>'
        case Code():
            return f"<pre>{text(block.text)}</pre>"
        case Table():
            return _table(block)
        case Working():
            return _table(Table(["", ""], [[x.name, f"= {x.right_side}"] for x in block.lines]))
        case Matrices():
            parts = [
                text(x) if isinstance(x, str) else _table(Table([">"] * x.shape[1], cells_of(x)))
                for x in block.parts
            ]
            return f'<div class="matrices">{"".join(f"<div>{part}</div>" for part in parts)}</div>'
        case NewPage():
            return '<hr class="new-page">'
        case Pixels():
            return _block(figures.of_pixels(block))
        case Figure():
            data = b64encode(figures.as_bytes([block], "svg", titled=False)).decode()
            image = f'<img alt="{text(block.title)}" src="data:image/svg+xml;base64,{data}">'
            return f"<figure>{image}<figcaption>{text(block.title)}</figcaption></figure>"


def _table(table: Table) -> str:
    def cell(tag: str, title: str, value: str | Bar) -> str:
        if isinstance(value, Bar):
            colour = NEGATIVE if value.share < 0 else POSITIVE
            style = f"width:{7 * min(1, abs(value.share)):.2f}em;background:{colour}"
            return f'<td><span class="bar" style="{style}"></span></td>'
        kinds = {"right": title.startswith(">"), "whole": len(value) <= SHORT_CELL}
        classes = " ".join(kind for kind, applies in kinds.items() if applies)
        return f'<{tag} class="{classes}">{text(value)}</{tag}>'

    head = "".join(cell("th", title, title.removeprefix(">")) for title in table.columns)
    rows = [f"<tr>{head}</tr>"] if any(title.strip(">") for title in table.columns) else []
    for index, row in enumerate(table.rows):
        cells = "".join(cell("td", *pair) for pair in zip(table.columns, row, strict=True))
        rows.append(f'<tr class="{"marked" if index in table.marked else ""}">{cells}</tr>')
    kind = "ruled" if table.ruled else ""
    return f'<div class="scrolls"><table class="{kind}">{"".join(rows)}</table></div>'
