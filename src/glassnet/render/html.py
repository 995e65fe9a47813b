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

STYLE = """
.glassnet { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; }
.glassnet h1 { font-size: 1.6em; margin: .6em 0; }
.glassnet h2 { font-size: 1.2em; margin: 1.6em 0 .4em; border-bottom: 1px solid #8884; }
.glassnet p { margin: .5em 0; }
.glassnet .strong, .glassnet .marked { font-weight: 650; }
.glassnet .quiet, .glassnet figcaption { opacity: .72; }
.glassnet pre { background: #8882; padding: .5em .8em; border-radius: 6px; white-space: pre-wrap; }
.glassnet .scrolls { overflow-x: auto; }
.glassnet table { border-collapse: collapse; margin: .6em 0; font-variant-numeric: tabular-nums; }
.glassnet th, .glassnet td { padding: .1em .7em; text-align: left; white-space: pre-wrap; }
.glassnet th { border-bottom: 1px solid #8888; }
.glassnet .right { text-align: right; }
.glassnet .bar { display: block; height: .8em; border-radius: 2px; print-color-adjust: exact; }
.glassnet .ruled { width: 100%; }
.glassnet .ruled td { border-bottom: 1px solid #8886; padding-block: .45em; }
.glassnet .ruled td:nth-child(2) { width: 45%; }
.glassnet .matrices { display: flex; flex-wrap: wrap; align-items: center; gap: .6em; }
.glassnet .matrices table { border-inline: 2px solid; border-radius: 6px; border-collapse: separate; }
.glassnet .new-page { break-after: page; margin: 2em 0; }
@media print {
  .glassnet { font-size: 10.5pt; } .glassnet .new-page { border: 0; margin: 0; }
  .glassnet table { break-inside: avoid; } .glassnet h2, .glassnet p { break-after: avoid; }
}
.glassnet figure { margin: 1em 0; break-inside: avoid; }
.glassnet img { max-width: 100%; background: white; border-radius: 6px; }
"""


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
        "<style>.glassnet { margin: 2rem auto; padding: 0 1rem; }</style></head>"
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
        side = ' class="right"' if title.startswith(">") else ""
        return f"<{tag}{side}>{text(value)}</{tag}>"

    head = "".join(cell("th", title, title.removeprefix(">")) for title in table.columns)
    rows = [f"<tr>{head}</tr>"] if any(title.strip(">") for title in table.columns) else []
    for index, row in enumerate(table.rows):
        cells = "".join(cell("td", *pair) for pair in zip(table.columns, row, strict=True))
        rows.append(f'<tr class="{"marked" if index in table.marked else ""}">{cells}</tr>')
    kind = "ruled" if table.ruled else ""
    return f'<div class="scrolls"><table class="{kind}">{"".join(rows)}</table></div>'
