"""`glassnet exercise`: worked solutions, a quiz, and worksheets."""

import json
import re
import secrets
import sys
from pathlib import Path
from typing import Annotated, Any

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.shared import AsJson, Overwrite, Reports, argument, option
from glassnet.errors import GlassnetError, look_up
from glassnet.files import check_writable, write_text

exercise = shared.group("Worked solutions, a quiz and worksheets.")
solve = shared.group("Work an exercise step by step, with your numbers or the course's.")
shared.app.add_typer(exercise, name="exercise")
exercise.add_typer(solve, name="solve")

Number = Annotated[str | None, option("One number.", "X")]
Numbers = Annotated[str | None, option("Such as 0.5,-0.4.", "LIST")]
Matrix = Annotated[str | None, option('Rows such as "1,2;3,4".', "ROWS")]
Activation = Annotated[
    str | None, option("sigmoid (the default), relu, tanh, step, identity and so on.", "NAME")
]
Format = Annotated[str | None, option("Print it as markdown, latex or html.", "NAME")]
Kinds = Annotated[
    list[str] | None,
    argument(
        "neuron, network, attention, temperature, pronoun or claims. By default all.", "[KIND]..."
    ),
]


def _list(text: str) -> list[float]:
    """Commas separate, unless spaces or semicolons already do: then they are decimal commas."""
    from glassnet.exercises.problem import read_number

    text = text.strip("()[] ")
    separators = r"\s*;\s*|\s+" if re.search(r";|[^,\s]\s+[^,\s]", text) else r"\s*,\s*"
    return [read_number(part) for part in re.split(separators, text)]


def _answer(
    kind: str,
    texts: dict[str, tuple[str | None, int]],
    more: dict[str, Any],
    output: tuple[str | None, list[Path] | None, bool],
) -> None:
    """`texts` holds each option as typed, and whether it is a number (0), a list (1) or rows (2)."""
    from glassnet.api.exercises import SUFFIXES
    from glassnet.exercises.problem import read_number
    from glassnet.render.pages import page
    from glassnet.render.reports import TEXT_FORMATS

    readers: list[Any] = [
        read_number,
        _list,
        lambda text: [_list(row) for row in re.split(r";|\]\s*,\s*\[", text)],
    ]
    for name, (text, rank) in texts.items():
        try:
            more[name] = None if text is None else readers[rank](text)
        except GlassnetError as error:
            raise GlassnetError(f"--{name}: {error}") from None
    result, (format_, reports, as_json) = gn.exercise.solve(kind, **more), output
    if format_ and not as_json:
        sys.stdout.buffer.write(
            TEXT_FORMATS[look_up("format", format_, SUFFIXES)](page(result)).encode()
        )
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
    texts = {
        "weights": (weights, 1),
        "bias": (bias, 0),
        "inputs": (inputs, 1),
        "target": (target, 0),
        "rate": (rate, 0),
    }
    _answer("neuron", texts, {"activation": activation}, (format, report, as_json))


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
    texts = {
        "w1": (w1, 2),
        "b1": (b1, 1),
        "w2": (w2, 2),
        "b2": (b2, 1),
        "inputs": (inputs, 2),
        "target": (target, 1),
    }
    _answer(
        "network", texts, {"activation": activation, "output": output}, (format, report, as_json)
    )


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
    more = {"words": words and [word.strip() for word in words.split(",")], "scaled": scaled}
    _answer(
        "attention",
        {"query": (query, 2), "keys": (keys, 2), "values": (values, 2)},
        more,
        (format, report, as_json),
    )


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
    from glassnet.exercises.problem import read_number

    pairs = [text.rpartition("=") for text in scores or []]
    by_word = {word: read_number(score) for word, _, score in pairs}
    if "" in by_word or len(by_word) < len(pairs):
        raise GlassnetError("Give each word once, with its score, as in: big=2 large=1.")
    more = {"scores": by_word or None, "draws": draws, "seed": seed}
    _answer(
        "temperature",
        {},
        more | {"temperature": shared.temperatures(temperature) or None},
        (format, report, as_json),
    )


def _ask(problem: Any, answers: dict[str, str], as_json: bool) -> bool:
    """Ask each part until its answer can be read. False if the student stops."""
    from glassnet.render.blocks import Code, Heading, Text
    from glassnet.render.pages.exercises import shown_command

    shared.say(Text(""), Heading(problem.title), *map(Text, problem.statement), to_stderr=as_json)
    for part in problem.parts:
        options = getattr(part, "options", None)
        while part.name not in answers:
            print(
                f"{part.name} ({' or '.join(options)}) " if options else f"{part.name} = ",
                end="",
                file=sys.stderr if as_json else None,
                flush=True,
            )
            try:
                if (typed := input()).strip() in ("q", "quit", "exit"):
                    return False
                verdict = problem.check(answers | {part.name: typed})[-1]
            except (EOFError, KeyboardInterrupt):
                return False
            except GlassnetError as error:
                shared.say(Text(str(error)), to_stderr=as_json)
                continue
            answers[part.name] = typed
            shared.say(
                Code(verdict.feedback),
                *([Code(f"See it: {shown_command(part.command)}")] if options else []),
                to_stderr=as_json,
            )
    return True


@exercise.command()
def quiz(
    kinds: Kinds = None,
    seed: Annotated[int | None, option("The same seed asks the same questions.", "N")] = None,
    course: Annotated[bool, option("Use the course's own numbers.", None, "--course")] = False,
    out: Annotated[Path | None, option("Save the results as JSON.", "FILE")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Answer questions and have each step checked. Enter skips one; q stops."""
    from glassnet.exercises.generators import KINDS
    from glassnet.explanations.plain import plain
    from glassnet.render.pages.exercises import ROUNDING

    shared.refuse_to_overwrite(out and check_writable(out), overwrite)
    seed = secrets.randbelow(10**6) if seed is None else seed
    problems = [
        gn.exercise.course_problem(kind) if course else gn.exercise.problem(kind, seed)
        for kind in kinds or KINDS
    ]
    shared.note(f"{ROUNDING} Enter skips a question, and q stops.")
    asked = []
    for problem in problems:
        answers: dict[str, str] = {}
        goes_on = _ask(problem, answers, as_json)
        asked.append(
            {
                "kind": problem.kind,
                "statement": problem.statement,
                "answers": problem.check(answers),
            }
        )
        if not goes_on:
            break
    points = sum(verdict.points for problem in asked for verdict in problem["answers"])  # type: ignore[attr-defined]
    results = {
        "seed": seed,
        "points": points,
        "out_of": sum(problem.points for problem in problems),
        "problems": asked,
    }
    if out:
        write_text(out, json.dumps(plain(results), indent=2, ensure_ascii=False))
    if as_json:
        shared.print_json(results)
    else:
        print(f"\n{points} of {results['out_of']} points." + f" Saved in {out}." * bool(out))


@exercise.command()
def sheet(
    kinds: Kinds = None,
    variants: Annotated[int, option("How many different sheets.", "N")] = 1,
    names: Annotated[
        Path | None, option("A text file with one student on each line, for a sheet each.", "FILE")
    ] = None,
    title: Annotated[str, option("Printed on every sheet.", "TEXT")] = "Neural networks by hand",
    seed: Annotated[
        int | None, option("Make the same sheets again. It is printed only in the key.", "N")
    ] = None,
    format: Annotated[str, option("html, markdown or latex.", "NAME")] = "html",
    out: Annotated[Path | None, option("By default a new folder here.", "FOLDER")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write printable worksheets, a separate key, and Moodle XML."""
    from glassnet.data.text import read_text

    shared.refuse_to_overwrite(out, overwrite)
    students = (
        [line.strip() for line in read_text(names).splitlines() if line.strip()] if names else None
    )
    made = gn.exercise.sheets(students or variants, kinds, seed, title)
    paths = gn.exercise.save_sheets(made, out or shared.free_name(Path("worksheets")), format)
    if as_json:
        shared.print_json(
            {"seed": made.seed, "variants": len(made.variants), "files": list(map(str, paths))}
        )
    else:
        print(
            f"To hand out:      {paths[0]}\nFor the teacher:  {paths[1]}\nFor Moodle:       {paths[2]}"
        )
