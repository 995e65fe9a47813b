"""`glassnet exercise`: a quiz, and worksheets."""

import json
import secrets
import sys
from pathlib import Path
from typing import Annotated, Any

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.shared import AsJson, Overwrite, argument, option
from glassnet.errors import GlassnetError
from glassnet.files import check_writable, write_text

exercise = shared.group("Worked solutions, a quiz and worksheets.")
shared.app.add_typer(exercise, name="exercise")

Kinds = Annotated[
    list[str] | None,
    argument(
        "neuron, network, attention, temperature, pronoun or claims. By default all.", "[KIND]..."
    ),
]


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
    course: Annotated[
        bool, option("Use the course's own numbers for neuron and temperature.", None, "--course")
    ] = False,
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
        print(f"\n{points} of {results['out_of']} points." + (f" Saved in {out}." if out else ""))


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
