"""The command line: arguments in, rendering out. Commands import the library only when they run."""

import io
import os
import re
import sys

from glassnet.cli import course, exercises, language, networks, questions, writing
from glassnet.cli.shared import app, fail, note
from glassnet.errors import GlassnetError

__all__ = ["course", "exercises", "language", "main", "networks", "questions", "writing"]

# A library message names an option as `target`, which is --target here.
_OPTIONS = re.compile("`(target|task|ignore|header|decimal|raw|versus|between|out|occurrence)`")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page must not crash a print
    try:
        app(prog_name="glassnet")
    except (GlassnetError, OSError) as error:
        if type(error).__name__ == "ClusterError":  # a normal exit would wait for the lost process
            note(f"Error: {error}")
            os._exit(1)
        fail(_OPTIONS.sub(r"--\1", str(error)))
    except MemoryError:
        fail("There is not enough memory for this. Try a smaller model, batch or input.")
