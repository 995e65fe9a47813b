"""A mark for rows that a data set has already turned into a network's inputs."""

from typing import Any

import numpy as np


class Encoded(np.ndarray[Any, Any]):
    """Scaled numbers look like raw ones, so without this a model could not tell which it was given.

    The targets that go with such rows are in the network's terms too: scaled, or a class's place.
    """
