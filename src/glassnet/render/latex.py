"""Pages as LaTeX documents that need only a basic installation."""

import re
import unicodedata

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
from glassnet.render.markdown import cells_of

SYMBOLS = {
    "∂": r"\partial ",
    "·": r"\cdot ",
    "−": "-",
    "×": r"\times ",
    "√": r"\surd ",
    "∞": r"\infty ",
    "→": r"\to ",
    "α": r"\alpha ",
    "η": r"\eta ",
    "φ": r"\varphi ",
    "Σ": r"\Sigma ",
    "±": r"\pm ",
    "↔": r"\leftrightarrow ",
    "′": "'",
    "½": r"\frac12",
    "<": "<",
    ">": ">",
    "|": "|",
    "\\": r"\backslash ",
    "~": r"\sim ",
    "ᵀ": "^T",
}
ESCAPES = {
    **{c: "\\" + c for c in "#$%&_"},
    "^": r"\^{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
}
ESCAPES |= {"{": r"\ensuremath{\{}", "}": r"\ensuremath{\}}", "$": r"\ensuremath{\$}", "-": "-{}"}
_SCRIPTS = "(?:[⁽⁾¹²³]+[₀-₉]*|[₀-₉]+)"
PREAMBLE = r"""\documentclass[11pt,a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,longtable,array}
\setcounter{MaxMatrixCols}{20}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5em}
\raggedright
"""


def _scripts(found: re.Match[str]) -> str:
    parts = re.fullmatch("([⁽⁾¹²³]*)(.*)", found[0])
    assert parts
    upper, lower = (unicodedata.normalize("NFKC", part) for part in parts.groups())
    return (f"^{{{upper}}}" if upper else "") + (f"_{{{lower}}}" if lower else "")


def formula(value: str) -> str:
    """Our own formulas, which are written once in Unicode, as mathematics."""
    value = re.sub(r"[A-Za-z]{2,} ?", lambda word: rf"\text{{{word[0]}}}", value)
    value = re.sub(_SCRIPTS, _scripts, value).replace("}^{2}", "}{}^{2}")
    return "".join(SYMBOLS[c] if c in SYMBOLS and not c.isascii() else c for c in value)


def text(value: str) -> str:
    """Anyone's words, with nothing left that LaTeX would act on."""

    def escape(found: re.Match[str]) -> str:
        if found[1]:
            return rf"\ensuremath{{{{}}{_scripts(found)}}}"
        c = found[0]
        if c in SYMBOLS or c in ESCAPES:
            return ESCAPES.get(c) or rf"\ensuremath{{{SYMBOLS[c]}}}"
        base, *marks = list(unicodedata.normalize("NFD", c))
        known = c in "ßæÆøØœŒłŁ“”‘’–—…" or (
            base.isascii()
            and len(marks) == 1
            and marks[0] in "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
        )
        return c if known else rf"\foreign{{{c}}}{{{ord(c):04X}}}"

    return re.sub(
        f"({_SCRIPTS})|[^A-Za-z0-9 .,:;!?()/+='@]", escape, " ".join(harmless(value).splitlines())
    )


def _block(block: Block) -> str:
    match block:
        case Heading():
            return rf"\filbreak\subsection*{{{text(block.text)}}}"  # on one page, if it fits
        case Text():
            return rf"\textbf{{{text(block.text)}}}" if block.tone == "strong" else text(block.text)
        case Code():
            return "\n\n".join(rf"\texttt{{{text(line)}}}" for line in block.text.splitlines())
        case Working():
            return "\n\n".join(
                rf"\hangindent=3em ${formula(f'{x.name} = {x.right_side}')}$" for x in block.lines
            )
        case Matrices():
            grids = [
                formula(x)
                if isinstance(x, str)
                else r"\begin{pmatrix}"
                + r"\\".join(" & ".join(map(formula, row)) for row in cells_of(x))
                + r"\end{pmatrix}"
                for x in block.parts
            ]
            return "$" + r"\;".join(grids) + "$"
        case Table():
            return _table(block)
        case NewPage():
            return r"\clearpage"
    return ""


def _table(table: Table) -> str:
    rows = [["" if isinstance(cell, Bar) else cell for cell in row] for row in table.rows]
    titles = [title.removeprefix(">") for title in table.columns]
    long = [max(map(len, column)) > 30 for column in zip(titles, *rows, strict=True)]
    if table.ruled:
        long[1] = True
    wrapped = rf">{{\raggedright\arraybackslash}}p{{{0.68 / max(1, sum(long)):.2f}\linewidth}}"
    kinds = "".join(
        wrapped if wide else "r" if title.startswith(">") else "l"
        for title, wide in zip(table.columns, long, strict=True)
    )
    lines = [" & ".join(map(text, titles)) + r" \\ \hline"] if any(titles) else []
    lines += [
        " & ".join(map(text, row)) + (r" \\ \hline" if table.ruled else r" \\") for row in rows
    ]
    stretch = r"\renewcommand{\arraystretch}{1.4}" if table.ruled else ""
    kind = "longtable" if len(rows) > 20 else "tabular"  # only the first can run over pages
    place = "[l]" if kind == "longtable" else ""
    opening = rf"{{{stretch}\begin{{{kind}}}{place}{{{kinds}}}"
    return "\n".join([opening, *lines, rf"\end{{{kind}}}}}"])


def document(page: Page) -> str:
    """pdfLaTeX has only Latin letters, so there any other shows as its code. XeLaTeX sets it as it is."""
    foreign = (
        r"\ifdefined\Umathcode\newcommand{\foreign}[2]{#1}\else\newcommand{\foreign}[2]{[U+#2]}\fi"
    )
    title = page.title and rf"\section*{{{text(page.title)}}}"
    body = [r"\begin{document}", title, *map(_block, page.blocks), r"\end{document}"]
    return "\n\n".join(filter(None, [PREAMBLE + foreign, *body])) + "\n"
