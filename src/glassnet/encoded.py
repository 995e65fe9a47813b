"""A mark for table rows that have been turned into a network's inputs."""

from typing import Any

import numpy as np


class Encoded(np.ndarray[Any, Any]):
    """Scaled numbers look like raw ones, so without this a model could not tell which it was given."""
