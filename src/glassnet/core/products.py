"""Products of vectors, matrices and larger arrays. Each comes down to the primitive `matmul`."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from glassnet.core import layout
from glassnet.core.arithmetic import matmul, multiply
from glassnet.core.primitive import as_floats, broadcast
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError


def matrix_product(a: Operand, b: Operand) -> Tensor:
    """`a @ b`: a vector counts as one row on the left, and as one column on the right."""
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        a, b = as_floats([a, b])
    left, right = a.shape, b.shape
    if not left or not right:
        raise GlassnetError("@ needs vectors or matrices. To multiply by one number, use *.")
    if len(right) == 1:
        product = matrix_product(a, layout.reshape(b, shape=(*right, 1)))
        return layout.reshape(product, shape=product.shape[:-1])
    if len(left) == 1 or len(left) > 2 == len(right):  # all rows meet the same matrix, in one go
        rows = layout.reshape(a, shape=(math.prod(left[:-1]), left[-1]))
        return layout.reshape(matmul(rows, b), shape=(*left[:-1], *right[:-2], right[-1]))
    return matmul(a, b)


def dot(a: Operand, b: Operand) -> Tensor:
    a, b = as_floats([a, b])
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, ([-1], [-2]))


def outer(a: Operand, b: Operand) -> Tensor:
    a, b = as_floats([a, b])
    return multiply(a.reshape(-1, 1), b.reshape(1, -1))


def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Tensor:
    a, b = as_floats([a, b])
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(*pairs, strict=True):
        right[j] = left[i]
    wanted = [label for label in left + right if (label in left) != (label in right)]
    return _contract(a, left, b, right, wanted)


def einsum(subscripts: str, *operands: Operand, optimize: object = False) -> Tensor:
    """Einstein's notation: multiply, and sum over each letter that the result does not have.

    >>> einsum("ij,j->i", Tensor([[1, 2], [3, 4]]), [1, 1]).tolist()
    [3.0, 7.0]
    """
    if not isinstance(subscripts, str):
        raise NotImplementedError
    tensors = as_floats(operands)
    np.einsum(subscripts, *[np.ones((1,) * x.ndim) for x in tensors])  # NumPy finds any mistake
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    labels = [_labels(word, x.ndim) for word, x in zip(given.split(","), tensors, strict=True)]
    counts = Counter(label for each in labels for label in each)
    dots = sorted(label for label in counts if isinstance(label, int))
    if not arrow:
        result = "..." + "".join(sorted(x for x in counts if isinstance(x, str) and counts[x] == 1))
    wanted = _labels(result, len(result.replace("...", "")) + len(dots))

    x, have = _diagonal(tensors[0], labels[0])
    for i in range(1, len(tensors)):
        y, own = _diagonal(tensors[i], labels[i])
        needed = [label for each in (wanted, *labels[i + 1 :]) for label in each]
        kept = [label for label in dict.fromkeys(have + own) if label in needed]
        x, have = _contract(x, have, y, own, kept), kept
    return _arranged(x, have, wanted)


def _labels(word: str, rank: int) -> list[Any]:
    """A label for each axis. Those that `...` stands for are numbered from its right end."""
    before, dots, after = word.partition("...")
    return [*before, *(range(len(before + after) - rank, 0) if dots else ()), *after]


def _diagonal(x: Tensor, labels: list[Any]) -> tuple[Tensor, list[Any]]:
    """Where a label stands twice, only the places at which its two axes agree count."""
    single = list(dict.fromkeys(labels))
    if single == labels:
        return x, labels
    grids = np.ix_(*[range(x.shape[labels.index(label)]) for label in single])
    return x[tuple(grids[single.index(label)] for label in labels)], single


def _arranged(x: Tensor, labels: list[Any], wanted: list[Any]) -> Tensor:
    """Sum over the other axes, and put these in order."""
    x = x.sum(tuple(axis for axis, label in enumerate(labels) if label not in wanted))
    left = [label for label in labels if label in wanted]
    return x.transpose([left.index(label) for label in wanted])


def _contract(a: Tensor, left: list[Any], b: Tensor, right: list[Any], wanted: list[Any]) -> Tensor:
    """One stacked product: (stack, rows, depth) @ (stack, depth, columns)."""
    stack = [x for x in left if x in right and x in wanted]
    depth = [x for x in left if x in right and x not in wanted]
    rows = [x for x in left if x not in right and x in wanted]
    columns = [x for x in right if x not in left and x in wanted]
    lengths = dict(zip(right + left, b.shape + a.shape, strict=True))
    for label in stack + depth:
        (lengths[label],) = broadcast((lengths[label],), (b.shape[right.index(label)],))

    def grouped(x: Tensor, labels: list[Any], *groups: list[Any]) -> Tensor:
        order = [label for group in groups for label in group]
        x = layout.stretch(_arranged(x, labels, order), shape=tuple(lengths[n] for n in order))
        return x.reshape([math.prod(lengths[label] for label in group) for group in groups])

    product = grouped(a, left, stack, rows, depth) @ grouped(b, right, stack, depth, columns)
    order = stack + rows + columns
    return _arranged(product.reshape([lengths[label] for label in order]), order, wanted)
