"""Scores that are easier to read than a cost."""

import numpy as np

from glassnet.core.tape import Array


def chosen_classes(values: Array) -> Array:
    """The class for each example, or for each step of each. A single output means class 1 above one half."""
    if values.dtype.kind == "i":
        return values.ravel()
    rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
    chosen: Array = (rows[:, 0] > 0.5).astype(int) if rows.shape[1] == 1 else rows.argmax(1)
    return chosen


def accuracy(outputs: Array, targets: Array) -> float:
    """The share of examples that are put in the right class."""
    return float(np.mean(chosen_classes(outputs) == chosen_classes(targets)))


def r_squared(outputs: Array, targets: Array) -> float:
    """1 for perfect answers, and 0 for doing no better than always answering the mean."""
    targets = targets.reshape(outputs.shape).astype(np.float64)
    spread = np.sum((targets - targets.mean(0)) ** 2)
    return float(1 - np.sum((outputs - targets) ** 2) / spread) if spread else float("nan")


def confusion_matrix(outputs: Array, targets: Array, classes: int) -> Array:
    """Entry (i, j) counts the examples of class i that were taken for class j."""
    pairs = chosen_classes(targets).astype(np.int64) * classes + chosen_classes(outputs)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
