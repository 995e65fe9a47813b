"""`glassnet exercise solve`: worked solutions."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.exercises import exercise
from glassnet.cli.shared import AsJson, Reports, argument, option
from glassnet.errors import GlassnetError, look_up

solve = shared.group("Work an exercise step by step, with your numbers or the course's.")
exercise.add_typer(solve, name="solve")

Number = Annotated[str | None, option("One number.", "X")]
Numbers = Annotated[str | None, option("Such as 0.5,-0.4.", "LIST")]
Matrix = Annotated[str | None, option('Rows such as "1,2;3,4".', "ROWS")]
Activation = Annotated[
    str | None, option("sigmoid (the default), relu, tanh, step, identity and so on.", "NAME")
]
Format = Annotated[str | None, option("Print it as markdown, latex or html.", "NAME")]


def _number(flag: str, text: str | None) -> float | None:
    from glassnet.exercises.problem import read_number

    try:
        return None if text is None else read_number(text)
    except GlassnetError as error:
        raise GlassnetError(f"{flag}: {error}") from None


def _list(flag: str, text: str | None) -> list[Any] | None:
    """Commas separate, unless spaces or semicolons already do: then they are decimal commas."""
    if text is None:
        return None
    text = text.strip("()[] ")
    separators = r"\s*;\s*|\s+" if re.search(r";|[^,\s]\s+[^,\s]", text) else r"\s*,\s*"
    return [_number(flag, part) for part in re.split(separators, text)]


def _rows(flag: str, text: str | None) -> list[Any] | None:
    if text is None:
        return None
    return [_list(flag, row) for row in re.split(r";|\]\s*,\s*\[", text)]


def _answer(result: Any, format: str | None, reports: list[Path] | None, as_json: bool) -> None:
    from glassnet.api.exercises import SUFFIXES
    from glassnet.render.pages import page
    from glassnet.render.reports import TEXT_FORMATS

    if format and not as_json:
        document = TEXT_FORMATS[look_up("format", format, SUFFIXES)]
        sys.stdout.buffer.write(document(page(result)).encode())
        shared.save_reports(result, reports)
    else:
        shared.answer(result, as_json, reports)


@solve.command()
def neuron(
    weights: Numbers = None,
    bias: Number = None,
    inputs: Numbers = None,
    target: Number = None,
    rate: Number = None,
    activation: Activation = None,
    format: Format = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Forward, cost, the chain rule, and one step."""
    result = gn.exercise.solve(
        "neuron",
        weights=_list("--weights", weights),
        bias=_number("--bias", bias),
        inputs=_list("--inputs", inputs),
        target=_number("--target", target),
        rate=_number("--rate", rate),
        activation=activation,
    )
    _answer(result, format, report, as_json)


@solve.command()
def network(
    w1: Matrix = None,
    b1: Numbers = None,
    w2: Matrix = None,
    b2: Numbers = None,
    inputs: Matrix = None,
    target: Numbers = None,
    activation: Activation = None,
    output: Annotated[
        str | None, option("The second layer's activation, if it differs.", "NAME")
    ] = None,
    format: Format = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Two layers term by term, as matrices, for a batch, and backwards. A row of weights is a neuron."""
    result = gn.exercise.solve(
        "network",
        w1=_rows("--w1", w1),
        b1=_list("--b1", b1),
        w2=_rows("--w2", w2),
        b2=_list("--b2", b2),
        inputs=_rows("--inputs", inputs),
        target=_list("--target", target),
        activation=activation,
        output=output,
    )
    _answer(result, format, report, as_json)


@solve.command()
def attention(
    query: Annotated[
        str | None, option("One query, or rows of them.", "ROWS", "--query", "--queries")
    ] = None,
    keys: Matrix = None,
    values: Matrix = None,
    words: Annotated[
        str | None, option("A word for each key, such as flooded,was,the.", "LIST")
    ] = None,
    scaled: Annotated[
        bool,
        option("Divide the scores by the root of the width, as real models do.", None, "--scaled"),
    ] = False,
    format: Format = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Scores, softmax, and the weighted sum of the values."""
    result = gn.exercise.solve(
        "attention",
        query=_rows("--query", query),
        keys=_rows("--keys", keys),
        values=_rows("--values", values),
        words=words and [word.strip() for word in words.split(",")],
        scaled=scaled,
    )
    _answer(result, format, report, as_json)


@solve.command()
def temperature(
    scores: Annotated[
        list[str] | None, argument("Such as big=2 large=1 heavy=0.5.", "[WORD=SCORE]...")
    ] = None,
    temperature: Annotated[list[str] | None, option("From 0 to inf. Several: 0.5,2.", "T")] = None,
    draws: Annotated[int, option("How many words to draw and count.", "N")] = 1000,
    seed: shared.Seed = 0,
    format: Format = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Divide, exponentiate, sum, normalise; then the limits, and counted draws."""
    pairs = [text.rpartition("=") for text in scores or []]
    words = {word for word, _, _ in pairs}
    if "" in words or len(words) < len(pairs):
        raise GlassnetError("Give each word once, with its score, as in: big=2 large=1.")
    result = gn.exercise.solve(
        "temperature",
        scores={word: _number(word, score) for word, _, score in pairs} or None,
        temperature=shared.temperatures(temperature) or None,
        draws=draws,
        seed=seed,
    )
    _answer(result, format, report, as_json)
