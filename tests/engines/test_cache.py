import os

from helpers import python

SCRIPT = """
import sys, numpy as np
from glassnet import engines
print(engines.program(lambda given: {"y": given["x"] * 2})({"x": np.ones(2, "f")})["y"], "numba" in sys.modules)
"""


def run(folder):
    return python(SCRIPT, env=os.environ | {"GLASSNET_CACHE": str(folder)})


def test_kernels_are_reused_and_a_damaged_one_only_costs_a_recompile(tmp_path):
    first = run(tmp_path)
    assert (first.stdout, "Compiling" in first.stderr) == ("[2. 2.] True\n", True)
    for path in (tmp_path / "kernels").iterdir():
        data = bytearray(path.read_bytes())
        data[150] ^= 0xFF
        path.write_bytes(data)
    assert run(tmp_path).stdout == "[2. 2.] True\n"
    again = run(tmp_path)
    assert (again.stdout, again.stderr) == ("[2. 2.] False\n", "")


def test_a_cache_that_cannot_be_written_only_costs_a_recompile(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file").stdout == "[2. 2.] True\n"
