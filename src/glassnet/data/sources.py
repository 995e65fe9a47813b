"""One way in for every kind of data."""

from typing import Any

from glassnet.data.dataset import Dataset
from glassnet.data.idx import MNIST_FOLDER, load_idx_folder
from glassnet.data.toys import TOYS, toy_data
from glassnet.errors import unknown

BUILT_IN = ["mnist", *TOYS]


def load_data(source: Any = "mnist", **options: Any) -> Dataset:
    """A data set by name: "mnist", "xor", "circles", "moons" or "spirals".

    >>> x, y = load_data("mnist").test[0]
    >>> x.shape, int(y)
    ((784,), 7)
    """
    if source == "mnist":
        return load_idx_folder(MNIST_FOLDER, "mnist")
    if source in TOYS:
        return toy_data(source, **options)
    raise unknown("data set", source, BUILT_IN)
