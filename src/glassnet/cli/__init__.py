"""The command line: arguments in, rendering out. Commands import the library only when they run."""

import io
import re
import sys

from glassnet.cli import language, networks, questions, writing
from glassnet.cli.shared import app, fail
from glassnet.errors import GlassnetError

__all__ = ["language", "main", "networks", "questions", "writing"]

# A library message names an option as `target`, which is --target here.
_OPTIONS = re.compile("`(target|task|ignore|header|decimal|raw|versus|between|out|occurrence)`")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page must not crash a print
    try:
        app(prog_name="glassnet")
    except (GlassnetError, OSError) as error:
        fail(_OPTIONS.sub(r"--\1", str(error)))
    except MemoryError:
        fail("There is not enough memory for this. Try a smaller model, batch or input.")
