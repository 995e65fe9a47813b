"""Run glassnet from this folder with nothing but Python: `python run.py train`, `python run.py test`.

The first call makes a private environment in .venv and installs glassnet there. Any arguments
other than `test` go to the `glassnet` command.
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - this file is what an older Python would run
    sys.exit("glassnet needs Python 3.11 or later, and this is " + sys.version.split()[0] + ".")

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install():
    """Do nothing if this version of the project is already installed."""
    stamp = ENVIRONMENT / "installed"
    wanted = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing glassnet into .venv. This takes about a minute, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[test]"]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed; pip's message above says why.")
    stamp.write_bytes(wanted)


def main(arguments):
    install()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for glassnet to handle
    if arguments[:1] == ["test"]:
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    os.environ["GLASSNET_COMMAND"] = "python " + subprocess.list2cmdline([sys.argv[0]])
    return subprocess.call([PYTHON, "-m", "glassnet", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
