"""Run by an installed copy's Python, in an empty folder: does everything that it needs ship with it?"""

import json
import subprocess
import sys
from urllib.request import urlopen

GLASSNET = [sys.executable, "-m", "glassnet"]


def run(words):
    return json.loads(subprocess.check_output([*GLASSNET, *words.split(), "--json"]))


assert run("train --report report.html")["test_accuracy"] > 0.965
assert run("explain digits.safetensors 0")["label"] == "7"
assert len(run("export digits.safetensors")["files"]) == 3
assert run("lm train --steps 30")["validation_loss"] < 3
assert len(run("lessons")["copied"]) == 8
with subprocess.Popen(
    [*GLASSNET, "lab", "--no-browser", "--port", "0", "--json"], stdout=subprocess.PIPE
) as lab:
    try:
        with urlopen(json.loads(lab.stdout.readline())["url"] + "views/digits.js") as reply:
            assert b"Draw a digit" in reply.read()
    finally:
        lab.kill()
print("The installed copy works.")
