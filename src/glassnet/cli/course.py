"""Commands for a class: lessons, prepare and lab."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from glassnet.cli import shared
from glassnet.cli.shared import AsJson, app, argument, option
from glassnet.errors import GlassnetError
from glassnet.memory import in_bytes


@app.command()
def lessons(
    folder: Annotated[Path, argument("Where to put them.", "[FOLDER]")] = Path("lessons"),
    as_json: AsJson = False,
) -> None:
    """Copy the lesson notebooks into a folder. Nothing there is overwritten."""
    from glassnet.api.classroom import copy_lessons
    from glassnet.render.blocks import Code, Page, Table, Text

    copied = copy_lessons(folder)
    rows = [
        [str(path), "copied" if new else "already there, left alone"]
        for path, new in copied.items()
    ]
    opening = "With the extra `lessons` installed, which brings Jupyter, open them with:"
    page = Page(
        "",
        [Table(["", ""], rows), Text(opening), Code(shared.quoted("jupyter", "notebook", folder))],
    )
    shared.answer(
        page,
        as_json,
        data={
            "copied": [str(p) for p in copied if copied[p]],
            "kept": [str(p) for p in copied if not copied[p]],
        },
    )


@app.command()
def prepare(
    models: Annotated[
        bool, option("Whether to fetch and test the language models.", None, "--models/--no-models")
    ] = True,
    source: Annotated[
        Path | None,
        option("Take the models from this folder, not from the internet.", "FOLDER", "--from"),
    ] = None,
    to: Annotated[
        Path | None, option("Also copy the models here, to hand them out.", "FOLDER")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fetch the course's models, compile and self-test, so that class needs no Wi-Fi."""
    from glassnet.api import classroom

    missing = classroom.missing_models() if models else {}
    sizes = ", ".join(f"{name} {in_bytes(size)}" for name, size in missing.items())
    shared.note(
        f"{'Copying' if source else 'Downloading'} about {in_bytes(sum(missing.values()))}: {sizes}."
        if missing
        else "Nothing needs downloading."
    )
    if source and models:
        classroom.import_models(source)
    results = {}
    for name, test in classroom.self_tests(models):
        results[name] = test()
        shared.note(f"{name}: {'works' if results[name] else 'GIVES A WRONG ANSWER'}")
    if not all(results.values()):
        raise GlassnetError(
            "A self-test failed. Try --engine numpy in class, and please report this."
        )
    if to:
        classroom.export_models(to)
        shared.note(
            f"The models are in {to}. On other computers, run: {shared.command_line('prepare', '--from', to)}"
        )
    if as_json:
        shared.print_json({"fetched_bytes": sum(missing.values()), "tests": results})
    else:
        print(
            "Ready. No network is needed from here on."
            if models
            else "Ready, apart from the language models."
        )


@app.command()
def lab(
    port: Annotated[
        int | None, option("By default 8642, or any free one if that is taken.", "N")
    ] = None,
    browser: Annotated[
        bool, option("Whether to open the page.", None, "--browser/--no-browser")
    ] = True,
    share: Annotated[
        bool, option("Serve a class on your network, behind a secret link.", None, "--share")
    ] = False,
    model: Annotated[
        list[str] | None,
        option("A language model to offer; with --share, the only ones. Repeatable.", "NAME"),
    ] = None,
    hide_solutions: Annotated[
        bool, option("Check exercises without showing their answers.", None, "--hide-solutions")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Open the lab in a browser: from one neuron to a language model."""
    from glassnet.lab.serving import serve

    def announce(own: str, for_class: str | None) -> None:
        if as_json:
            shared.print_json({"url": own, "shared_url": for_class})
        else:
            print(f"The lab is at {own}")
            if for_class:
                print(f"Your class opens {for_class}")
            print("Ctrl-C stops it.")
        sys.stdout.flush()
        if browser:
            typer.launch(own)

    serve(port, share, model or [], not hide_solutions, announce)
