"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from glassnet.cli.shared import app

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page(path, tmp_path, monkeypatch):
    text = path.read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "example"})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (path.parent / target).exists(), target
    for line in re.findall(r"(?m)(?:^|srun |`)glassnet ([a-z][^`#\n]*)", text):
        command, words = typer.main.get_command(app), shlex.split(line)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
        assert {word for word in words if word.startswith("--")} <= options, line
