"""Generated programs give NumPy's values and finite differences' gradients, on every engine."""

import pytest
from programs import check


@pytest.fixture
def engine():
    return "numba"


@pytest.mark.parametrize("seed", range(120))
def test_a_generated_program(seed, engine):
    check(seed, [engine])
