"""A mark for rows that a data set has already turned into a network's inputs."""

from typing import Any

import numpy as np


class Encoded(np.ndarray[Any, Any]):
    """Scaled numbers look like raw ones, so without this a model could not tell which it was given.

    `about` is that of their data set. The targets that go with such rows are in its terms too:
    scaled, or a class's place among its classes.
    """

    about: dict[str, Any]

    def __array_finalize__(self, source: Any) -> None:
        self.about = getattr(source, "about", {})

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        result = super().__array_function__(function, types, inputs, options)
        joins = function in (np.concatenate, np.stack, np.vstack)
        return encoded(result, self.about) if joins else result


def encoded(rows: Any, about: dict[str, Any]) -> Encoded:
    marked = np.asarray(rows).view(Encoded)
    marked.about = about
    return marked
