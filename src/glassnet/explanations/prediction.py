"""A network's answers for new pictures and table rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.data.dataset import Examples
from glassnet.explanations.evaluation import as_image, classes_of, in_own_units, outputs_for
from glassnet.training.metrics import chosen_classes


@dataclass(slots=True)
class Prediction:
    input: str
    label: str | float | None  # None if the input could not be read
    probabilities: Array | None = None  # in the order of the classes
    seen: Array | None = None  # the picture as the network got it
    error: str | None = None


@dataclass
class Answers:
    """For one file or array, in columns, since it may have millions of rows."""

    source: str
    labels: list[Any]
    outputs: Array | None = None  # (row, class)
    is_single: bool = True
    seen: Array | None = None
    classes: list[str] | None = None
    error: str | None = None
    cells: Callable[[], Any] | None = None  # gives a table's own rows, as a data frame

    def names(self) -> Iterable[str]:
        if self.is_single:
            return [self.source]
        return (f"{self.source} row {row + 1}" for row in range(len(self.labels)))

    def __iter__(self) -> Iterator[Prediction]:
        for row, (name, label) in enumerate(zip(self.names(), self.labels, strict=True)):
            chances = None if self.outputs is None else self.outputs[row]
            yield Prediction(name, label, chances, self.seen, self.error)


@dataclass
class Predictions:
    classes: list[str] | None
    are_probabilities: bool
    notes: list[str] = field(default_factory=list)
    sources: list[Answers] = field(default_factory=list, repr=False)

    @cached_property
    def predictions(self) -> list[Prediction]:
        return [prediction for answers in self.sources for prediction in answers]

    @property
    def labels(self) -> list[str | float | None]:
        return [label for answers in self.sources for label in answers.labels]


def answer(model: Module, examples: Examples, source: str, is_single: bool) -> Answers:
    about = getattr(model, "about", {})
    outputs = outputs_for(model, examples)
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    if (classes := classes_of(model, outputs.shape[-1])) is None:
        values = in_own_units(outputs.reshape(len(examples), -1), about)
        labels = (values[:, 0] if values.shape[1] == 1 else values).tolist()
        return Answers(source, labels, None, is_single)
    labels = np.array(classes, object)[chosen_classes(outputs).reshape(outputs.shape[:-1])].tolist()
    seen = as_image(examples[0][0], about) if is_single else None
    return Answers(source, labels, outputs, is_single, seen, classes)
