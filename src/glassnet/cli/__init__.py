"""The command line: arguments in, rendering out. Commands import the library only when they run."""

import io
import os
import re
import sys

from glassnet.cli import (
    course,
    exercises,
    language,
    language_training,
    networks,
    questions,
    solving,
    writing,
)
from glassnet.cli.shared import app, fail, note
from glassnet.errors import GlassnetError

__all__ = [
    "course",
    "exercises",
    "language",
    "language_training",
    "main",
    "networks",
    "questions",
    "solving",
    "writing",
]

# A library message names an option as `target`, which is --target here.
_OPTIONS = re.compile("`(target|task|ignore|header|decimal|raw|versus|between|out|occurrence)`")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page must not crash a print
    try:
        _run()
    except SystemExit as ending:
        if ending.code in (1, 2) and (hint := _hint(sys.argv[1:], ending.code == 2)):
            note(hint)
        raise


def _run() -> None:
    try:
        app(prog_name="glassnet")
    except (GlassnetError, OSError) as error:
        if type(error).__name__ == "ClusterError":  # a normal exit would wait for the lost process
            note(f"Error: {error}")
            os._exit(1)
        fail(_OPTIONS.sub(r"--\1", str(error)))
    except MemoryError:
        fail("There is not enough memory for this. Try a smaller model, batch or input.")


def _hint(words: list[str], is_usage_error: bool) -> str | None:
    """For a command that failed, how the shell may have split what was meant as one value."""
    line = " ".join(word.replace(" ", "_") for word in words)
    if found := re.search(r"(--[\w-]+)((?: -?[\d.]+,?){2,})(?!\S)", line):
        numbers = ",".join(found[2].replace(",", " ").split())
        return f"Write a list with commas and no spaces: {found[1]} {numbers}"
    if is_usage_error and re.match(r"lm (explain|attention|generate|chat) \w\S* \w", line):
        return 'Put a text of several words in quotes: "Was the bank flooded?"'
    return None
