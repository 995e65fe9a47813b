"""How well a network does on examples, and where it goes wrong."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glassnet.core.modes import testing_mode
from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.data.dataset import Examples
from glassnet.errors import GlassnetError
from glassnet.models.outputs import curve_in, find_cost, last_activation
from glassnet.nn.activations import sigmoid, step
from glassnet.training import metrics
from glassnet.training.feeds import require_rows

BATCH = 2000
MISTAKES_KEPT = 24


@dataclass
class Confusion:
    actual: str
    predicted: str
    count: int


@dataclass
class Mistake:
    index: int
    actual: str
    predicted: str
    confidence: float  # the network's output for the class that it chose
    image: Array | None


@dataclass
class Evaluation:
    """`accuracy` for classes, or `r2` for values."""

    examples: int
    accuracy: float | None = None
    r2: float | None = None
    mean_error: float | None = None
    classes: list[str] = field(default_factory=list)
    matrix: Array | None = None  # (actual, predicted)
    confusions: list[Confusion] = field(default_factory=list)  # the most common first
    mistakes: list[Mistake] = field(default_factory=list)  # the most confident first
    notes: list[str] = field(default_factory=list)
    actual_and_predicted: Array | None = None  # for values: up to 2,000 pairs


def outputs_for(model: Module, examples: Examples) -> Array:
    """The model's answers, a batch at a time so that memory stays small. Scores become probabilities."""
    curve, parts = curve_in(find_cost(model)), []
    for start in range(0, len(examples), BATCH):
        with np.errstate(all="ignore"), testing_mode():  # a network that blew up has huge weights
            outputs = model(inputs := examples[start : start + BATCH][0])
            require_rows(inputs.shape, outputs)
            parts.append(curve(outputs).array)
    return np.concatenate(parts)


def class_names(about: dict[str, Any], outputs: int) -> list[str]:
    return about.get("classes") or [str(number) for number in range(max(2, outputs))]


def classes_of(model: Module, outputs: int) -> list[str] | None:
    """None if it predicts values. If training has not shown which, a lone unbounded output does."""
    about = getattr(model, "about", {})
    could_choose = (
        outputs > 1
        or last_activation(model) in (sigmoid, step)
        or curve_in(find_cost(model)) is sigmoid
    )
    predicts = about.get("predicts", "classes" if could_choose else "values")
    return class_names(about, outputs) if predicts == "classes" else None


def evaluate_classes(model: Module, examples: Examples, about: dict[str, Any]) -> Evaluation:
    outputs = outputs_for(model, examples)
    outputs = outputs.reshape(-1, outputs.shape[-1] if outputs.ndim > 1 else 1)
    steps = len(outputs) // len(examples)  # a sequence may have a class for each step
    classes = class_names(about, outputs.shape[1])
    if len(classes) != max(2, outputs.shape[1]):
        raise GlassnetError(
            f"The data has {len(classes)} classes, but the model {outputs.shape[1]} outputs."
        )
    matrix = metrics.confusion_matrix(outputs, examples.targets, len(classes))
    errors = matrix - np.diag(np.diag(matrix))
    pairs = sorted(np.argwhere(errors).tolist(), key=lambda pair: -errors[tuple(pair)])
    chosen = metrics.chosen_classes(outputs)
    actual = metrics.chosen_classes(examples.targets)
    confidence = outputs.max(1) if outputs.shape[1] > 1 else 0.5 + abs(outputs[:, 0] - 0.5)
    wrong = np.flatnonzero(chosen != actual)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES_KEPT]].tolist()
    return Evaluation(
        examples=len(examples),
        accuracy=metrics.accuracy(outputs, examples.targets),
        classes=classes,
        matrix=matrix,
        confusions=[Confusion(classes[i], classes[j], int(errors[i, j])) for i, j in pairs[:10]],
        mistakes=[
            Mistake(
                index=i // steps,
                actual=classes[actual[i]],
                predicted=classes[chosen[i]],
                confidence=float(confidence[i]),
                image=as_image(examples[i // steps][0], about),
            )
            for i in worst
        ],
    )


def evaluate_values(model: Module, examples: Examples, about: dict[str, Any]) -> Evaluation:
    outputs = outputs_for(model, examples)
    pairs = in_own_units(np.stack([examples.targets.ravel(), outputs.ravel()], axis=1), about)
    return Evaluation(
        examples=len(examples),
        r2=metrics.r_squared(outputs, examples.targets),
        mean_error=float(np.abs(pairs[:, 0] - pairs[:, 1]).mean()),
        actual_and_predicted=pairs[:BATCH],
    )


def in_own_units(values: Array, about: dict[str, Any]) -> Array:
    """Undo the scaling that a table's target column was given."""
    mean, spread = about.get("target_scale", (0, 1))
    return np.asarray(values, np.float64) * float(spread) + float(mean)


def as_image(values: Array, about: dict[str, Any]) -> Array | None:
    """One value for each input, folded into a grey picture if the inputs are pixels."""
    return (
        values.reshape(*values.shape[:-1], *about["image"][:2], -1).mean(-1)
        if "image" in about
        else None
    )
