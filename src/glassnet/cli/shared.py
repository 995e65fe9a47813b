"""What all commands have in common: the program itself, shared options, and ways to answer."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import glassnet
from glassnet.errors import GlassnetError

INTERRUPTED = 130  # the exit status that shells expect after Ctrl-C


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


app = group("A neural-network library you can see through. Start with: glassnet train")


def _version(asked: bool) -> None:
    if asked:
        print(f"glassnet {glassnet.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _checked_reports(paths: list[Path] | None) -> list[Path] | None:
    if not paths:
        return paths
    from glassnet.render.reports import check_report_path

    return [check_report_path(path) for path in paths]


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def argument(text: str, metavar: str | None = None) -> Any:
    return typer.Argument(help=text, metavar=metavar)


AsJson = Annotated[bool, option("Print one JSON object instead.", None, "--json")]
Engine = Annotated[str | None, option("numba (compiled, the default), numpy or jax.", "NAME")]
Seed = Annotated[int, option("The same seed gives the same result.", "N")]
Overwrite = Annotated[bool, option("Replace what is already at --out.", None, "--overwrite")]
Reports = Annotated[
    list[Path] | None,
    typer.Option(
        "--report",
        metavar="FILE",
        callback=_checked_reports,
        help="Also save a page (.html, .md, .tex) or its figures (.png, .svg, .pdf).",
    ),
]


Cluster = Annotated[
    str | None,
    option("Train with other processes: HOST:PORT,PROCESSES,NUMBER, or auto under Slurm.", "WHERE"),
]


def join(cluster: str | None, engine: str | None) -> tuple[str | None, bool]:
    """The engine to use, and whether this is the process that writes files."""
    if not cluster:
        return engine, True
    if engine not in (None, "jax"):
        raise GlassnetError("Only the jax engine can train on a cluster.")
    address, _, rest = cluster.partition(",")
    place = whole_numbers("--cluster", rest, "node1:7000,2,0")
    if cluster != "auto" and (len(place) != 2 or ":" not in address):
        raise GlassnetError(
            "--cluster is auto, or the first process's address, the number of processes and this one's number: node1:7000,2,0."
        )
    glassnet.join_cluster(None if cluster == "auto" else address, *place)
    return "jax", glassnet.is_leader()


def say(*blocks: Any, to_stderr: bool = False) -> None:
    from rich.console import Console

    from glassnet.render.blocks import Page
    from glassnet.render.terminal import print_page

    print_page(Page("", list(blocks)), Console(stderr=to_stderr))


def print_json(data: Any) -> None:
    from glassnet.explanations.plain import plain

    print(json.dumps(plain(data)))


def save_reports(result: Any, reports: list[Path] | None) -> None:
    for path in reports or []:
        glassnet.report(result, path)
        note(f"Wrote {path}")


def answer(result: Any, as_json: bool, reports: list[Path] | None = None, data: Any = None) -> None:
    """Show a result to a person, or print it (or `data` in its place) for a program."""
    if as_json:
        print_json(result if data is None else data)
    else:
        glassnet.show(result)
    save_reports(result, reports)


def note(message: str) -> None:
    from glassnet.render.blocks import harmless

    print(harmless(message), file=sys.stderr)


def fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(1)


def quoted(*words: object) -> str:
    """A command that can be pasted into this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(
        [str(word) for word in words]
    )


def command_line(*words: object) -> str:
    return f"{os.environ.get('GLASSNET_COMMAND', 'glassnet')} {quoted(*words)}"


def temperatures(texts: list[str] | None) -> list[float]:
    """Each may be a list. A lone 0,5 could be one half or two temperatures, so it is refused."""
    for text in texts or []:
        if re.fullmatch(r"\s*\d+,\d+\s*", text):
            one, two = text.replace(",", "."), text.replace(",", ".0,")
            raise GlassnetError(f"Write --temperature {one} for one temperature, or {two} for two.")
    return numbers("--temperature", ",".join(texts or []), "0.7")


def numbers(what: str, text: str, example: str, kind: Any = float) -> list[Any]:
    try:
        return [kind(part) for part in text.replace(",", " ").split()]
    except ValueError:
        sort = "whole numbers" if kind is int else "numbers"
        raise GlassnetError(f"{what} takes {sort}, such as {example}, not {text!r}.") from None


def whole_numbers(what: str, text: str, example: str) -> list[int]:
    return numbers(what, text, example, int)


def free_name(wanted: Path) -> Path:
    """`wanted`, or else the first of wanted-2, wanted-3, … that is not taken."""
    path, number = wanted, 1
    while os.path.lexists(path):
        path = wanted.with_stem(f"{wanted.stem}-{(number := number + 1)}")
    return path


def claim(wanted: Path) -> Path:
    """A free name for a file, taken at once so that a run that ends at the same moment gets another."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (path := free_name(wanted)).touch(exist_ok=False)
            return path


def refuse_to_overwrite(out: Path | None, overwrite: bool, cure: str = "--overwrite") -> None:
    is_empty_folder = out and out.is_dir() and not any(out.iterdir())
    if out and out.exists() and not overwrite and not is_empty_folder:
        raise GlassnetError(f"{out} already exists. Choose another --out, or add {cure}.")
