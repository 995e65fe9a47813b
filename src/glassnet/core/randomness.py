"""Random numbers as a function of a key, so that any training step can be repeated exactly."""

import json
import random
from typing import Any

import numpy as np

from glassnet.core.primitive import FLOAT32, Primitive


def scramble(key: Any, place: Any, whole: Any = int) -> Any:
    """24 well-mixed bits from two unsigned 32-bit numbers: MurmurHash3's finaliser, twice."""
    bits = place
    for _ in range(2):
        bits = (bits ^ (bits >> 16)) * whole(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * whole(0xC2B2AE35)
        bits = bits ^ (bits >> 16) ^ key
    return bits >> 8


def _noise(key: Any, place: Any) -> Any:
    with np.errstate(over="ignore"):  # the products are meant to wrap round
        return scramble(key.view(np.uint32), place.view(np.uint32)).astype(FLOAT32) / 2**24


noise = Primitive(
    "noise",
    _noise,
    None,
    None,
    dtype=lambda key, place: FLOAT32,
)


def state_of(generator: object) -> str | None:
    """Where someone's own random generator stands, as JSON. None if this is not one."""
    if isinstance(generator, np.random.Generator):
        state: Any = generator.bit_generator.state
    elif isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
    elif type(generator) is random.Random:
        state = generator.getstate()
    else:
        return None
    return json.dumps(state, default=np.ndarray.tolist)


def set_state(generator: Any, text: str) -> None:
    state = json.loads(text)
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate((state[0], tuple(state[1]), state[2]))
