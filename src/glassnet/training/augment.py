"""Augmentation: every time a picture is used, it is turned, stretched, shifted and bent a little."""

import numpy as np

from glassnet.core.functions import maximum, minimum
from glassnet.core.layout import gather
from glassnet.core.modes import is_training, uniform
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor


def distortions(height: int, width: int) -> tuple[Array, Array]:
    """(kind, pixel): how far each kind of distortion, at its strongest, moves pixels down and right."""
    y, x = (
        grid.ravel()
        for grid in np.meshgrid(*(np.linspace(-1, 1, n) for n in (height, width)), indexing="ij")
    )
    still, shift = np.zeros_like(x), np.full_like(x, 0.1)
    bends = [0.07 * wave(np.pi * along) for wave in (np.sin, np.cos) for along in (x, y)]
    bends.append(0.15 * x * y)
    turn, slant = (0.18 * x, -0.18 * y), (still, 0.2 * y)
    kinds = [turn, slant, (0.12 * y, still), (still, 0.22 * x)]  # the last two stretch
    kinds += [pair for move in (shift, *bends) for pair in ((move, still), (still, move))]
    down, right = np.stack(kinds, axis=1)
    return down * height / 2, right * width / 2


def distorted(images: Tensor, shape: list[int], strength: float) -> Tensor:
    """Each pixel is read from a slightly different place, blending the four pixels around it."""
    if not is_training():
        return images
    height, width = shape[:2]
    down, right = distortions(height, width)
    amounts = (2 * uniform((len(images), len(down))) - 1) * strength
    channels = images.shape[1] // (height * width)
    pixel = np.arange(images.shape[1]) // channels  # colour channels lie side by side
    y, x = (
        minimum(maximum(amounts @ Tensor(moves[:, pixel]) + start, 0), side - 1.001)
        for moves, start, side in ((down, pixel // width, height), (right, pixel % width, width))
    )
    top, left = y.astype(np.int32), x.astype(np.int32)
    first = np.arange(len(images))[:, None] * images.shape[1]
    corner = (top * width + left) * channels + first + np.arange(images.shape[1]) % channels
    a, b, c, d = (
        gather(images.reshape(-1), corner + step * channels, axis=0)
        for step in (0, 1, width, width + 1)
    )
    upper, lower = a + (b - a) * (x - left), c + (d - c) * (x - left)
    return upper + (lower - upper) * (y - top)
