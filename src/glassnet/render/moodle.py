"""Problems as Moodle XML: each is an "embedded answers" (cloze) question."""

import re
from xml.etree import ElementTree as xml

from glassnet.exercises.problem import SLIPS, Part, Pick, Problem
from glassnet.exercises.sheets import Sheets
from glassnet.render import html
from glassnet.render.blocks import harmless
from glassnet.render.pages.exercises import ROUNDING, solution


def _words(value: str) -> str:
    """Braces would start a gap."""
    return html.text(value).replace("{", "&#123;").replace("}", "&#125;")


def _gap(part: Part | Pick, exact: dict[str, float]) -> str:
    def feedback(value: str) -> str:
        return re.sub(r'[}#~/"\\]', r"\\\g<0>", value)

    if isinstance(part, Pick):
        options = [f"{'=' if option == part.value else ''}{option}" for option in part.options]
        return f"{{{part.points}:MULTICHOICE:{'~'.join(options)}}}"
    answers = [f"={part.value:.6f}:{part.tolerance:g}#Right."]
    for name, route in part.slips.items():
        if abs((slipped := route(exact)) - part.value) > part.tolerance:
            answers.append(f"%0%{slipped:.6f}:{part.tolerance:g}#{feedback(SLIPS[name])}")
    return f"{{{part.points}:NUMERICAL:{'~'.join(answers)}}}"


def _add(parent: xml.Element, tag: str, text: str, **attributes: str) -> None:
    xml.SubElement(xml.SubElement(parent, tag, attributes), "text").text = text


def _question(quiz: xml.Element, problem: Problem, number: int) -> None:
    exact = {part.name: part.value for part in problem.parts if isinstance(part, Part)}
    body = [
        f"<p>{_words(line)}</p>" for line in [*problem.statement, *([ROUNDING] if exact else [])]
    ]
    body += [
        f"<p>{_words(part.name)} {'= ' if exact else ''}{_gap(part, exact)}</p>"
        for part in problem.parts
    ]
    question = xml.SubElement(quiz, "question", type="cloze")
    _add(question, "name", f"{problem.title} (variant {number})")
    _add(question, "questiontext", "".join(body), format="html")
    _add(question, "generalfeedback", html.body(solution(problem)), format="html")


def document(sheets: Sheets) -> str:
    """One category for each kind, so that a quiz can draw a random variant from it."""
    quiz = xml.Element("quiz")
    title = " ".join(harmless(sheets.title).replace("/", "//").split())  # a single slash would nest
    for place, first in enumerate(sheets.variants[0].problems):
        _add(
            xml.SubElement(quiz, "question", type="category"),
            "category",
            f"$course$/top/{title} ({first.kind})",
        )
        for variant in sheets.variants:
            _question(quiz, variant.problems[place], variant.number)
    xml.indent(quiz)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n' + xml.tostring(quiz, encoding="unicode") + "\n"
    )
