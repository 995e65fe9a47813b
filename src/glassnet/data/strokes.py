"""Making a photo, scan or drawing of one digit look like MNIST.

MNIST's digits are light on black, of even stroke width, fitted into 20×20 and centred by mass in
28×28. A network that has seen nothing else needs all of that.
"""

import numpy as np

from glassnet.data.dataset import Array
from glassnet.data.images import SIDE, resized
from glassnet.errors import GlassnetError, needed_for

with needed_for("Reading handwriting"):
    from scipy import ndimage

BOX, FINE = 20, 5  # the digit's size in the result, and how much finer the work is done
STROKE = 2.5  # MNIST's usual stroke width, in its pixels
LEAST_CONTRAST = 0.06
EIGHT_WAYS = np.ones((3, 3))


class BlankPictureError(GlassnetError):
    def __init__(self) -> None:
        super().__init__("The picture is blank: no strokes stand out from the background.")


def prepare_strokes(picture: Array) -> Array:
    """(height, width, 3) from 0 to 1, to 28×28."""
    if min(picture.shape[:2]) < 4:
        raise BlankPictureError
    if (grow := 128 // max(picture.shape)) > 1:
        height, width = (grow * side for side in picture.shape[:2])
        picture = np.stack([resized(picture[..., i], height, width) for i in range(3)], axis=-1)
    ink = _ink(picture)
    low, usual = np.percentile(ink, [16, 50])  # most of a picture is paper, so this is its grain
    ink = (ink - usual).clip(0)
    ink = _without_ruling(_without_ruling(ink).T).T
    return _centred(_even_strokes(_main_strokes(ink, usual - low)))


def _ink(picture: Array) -> Array:
    """How far each pixel stands out from the paper around it, whichever of the two is darker."""
    small = resized(picture.mean(-1), 24, 24)
    if np.sum((small - ndimage.median_filter(small, 13, mode="reflect")) ** 3) > 0:
        picture = 1 - picture
    # Closing paints over whatever is darker and narrower than its window, but keeps shadows' edges.
    window = max(picture.shape) // 4 | 1
    is_grey = np.ptp(picture[::4, ::4], axis=-1).max() < 0.05
    strengths = []
    for channel in np.moveaxis(picture, -1, 0)[: 1 if is_grey else 3]:
        smooth = ndimage.gaussian_filter(channel, 0.8)
        paper = ndimage.grey_closing(np.pad(smooth, window // 2, "edge"), window)
        paper = paper[window // 2 :, window // 2 :][: len(smooth), : smooth.shape[1]]
        strengths.append((paper - smooth) / np.maximum(paper, 0.25))
    ink: Array = np.max(strengths, axis=0)
    return ink


def _without_ruling(ink: Array) -> Array:
    """Take out lines that run right across the picture, if there are several."""
    height, width = ink.shape
    faint = max(0.03, 0.12 * ink.max())
    if np.mean(ink.max(0) > faint) < 0.9:
        return ink
    thick = ndimage.maximum_filter1d(ink, 5, axis=0)
    lines = np.zeros_like(ink)
    columns = np.arange(width)
    for slope in np.linspace(-0.3, 0.3, 21):
        rows = (
            np.arange(height)[:, None] + np.rint(slope * (columns - width / 2)).astype(int)
        ) % height
        straight = ndimage.grey_opening(thick[rows, columns], (1, width // 2), mode="constant")
        lines[rows, columns] = np.maximum(lines[rows, columns], straight)
    crossings = np.diff((lines > faint).astype(np.int8), axis=0, prepend=0).clip(0).sum(0)
    if np.mean(crossings >= 2) < 0.8:
        return ink
    lines = np.minimum(lines, 1.2 * np.percentile(lines[lines > faint], 80))  # the pen is darker
    rest = (ink - 1.4 * ndimage.maximum_filter1d(lines, 3, axis=0)).clip(0)
    bridged = ndimage.grey_closing(rest, (max(9, height // 30), 3))  # where a stroke crossed a line
    return np.minimum(bridged, ink)  # type: ignore[no-any-return]


def _main_strokes(ink: Array, grain: float) -> Array:
    """The weightiest group of strokes away from the edges, with any pieces near it, cropped."""
    if ink.max() < max(LEAST_CONTRAST, min(0.5, 7 * grain)):
        raise BlankPictureError
    groups, count = ndimage.label(
        ink > max(0.2 * ink.max(), min(0.6 * ink.max(), 3 * grain)), EIGHT_WAYS
    )
    numbers, rim = np.arange(1, count + 1), np.ones(ink.shape, bool)
    margin = [max(1, side // 25) for side in ink.shape]
    rim[margin[0] : -margin[0], margin[1] : -margin[1]] = False
    on_rim = ndimage.mean(rim, groups, numbers)
    weights = ndimage.sum_labels(ink**2, groups, numbers) * (1.01 - on_rim) ** 6
    boxes = np.array([[(s.start, s.stop) for s in box] for box in ndimage.find_objects(groups)])

    kept = numbers == (main := numbers[weights.argmax()])
    for _ in range(3):  # a broken stroke is gathered piece by piece
        start, stop = boxes[kept, :, 0].min(0), boxes[kept, :, 1].max(0)
        gaps = np.maximum(boxes[:, :, 0] - stop, start - boxes[:, :, 1]).max(1)
        near = gaps / (stop - start).max()
        kept |= (
            (on_rim < 0.5)
            & (near < 0.3)
            & (weights > weights.max() * np.where(near < 0.08, 0.015, 0.1))
        )
    strokes = np.append(False, kept)[groups] & (ink > 0.35 * np.percentile(ink[groups == main], 85))
    cropped: Array = strokes[ndimage.find_objects(strokes.astype(np.int8))[0]]
    if max(cropped.shape) < max(6, max(ink.shape) / 60):
        raise BlankPictureError  # a speck of dust
    return cropped


def _even_strokes(strokes: Array) -> Array:
    """Thicken hairlines and slim fat strokes to MNIST's width, and fit the result into the box."""
    grow = max(1, -(-BOX * FINE // max(strokes.shape)))
    size = grow * max(strokes.shape)
    strokes = np.pad(
        resized(strokes, grow * strokes.shape[0], grow * strokes.shape[1]) > 0.4, size // 8
    )
    inside = ndimage.distance_transform_edt(strokes)
    spine = inside[strokes & (inside >= ndimage.maximum_filter(inside, 3))]
    width = 2 * np.median(spine) - 1
    change = ((size - width) * STROKE / (BOX - STROKE) - width) / 2
    if change > 0:
        strokes = ndimage.distance_transform_edt(~strokes) <= change
    else:
        strokes = inside > min(-change / 2, np.percentile(spine, 5) / 2)
    strokes = strokes[ndimage.find_objects(strokes.astype(np.int8))[0]]
    height, width = (
        max(1, round(side * BOX * FINE / max(strokes.shape))) for side in strokes.shape
    )
    return resized(strokes, height, width).clip(0, 1)


def _centred(digit: Array) -> Array:
    canvas = np.zeros((SIDE * FINE, SIDE * FINE), np.float32)
    middle = (SIDE / 2 + 0.5) * FINE  # MNIST's centre of mass is the middle of pixel (14, 14)
    top, left = np.clip(
        np.rint(middle - np.array(ndimage.center_of_mass(digit))),
        0,
        len(canvas) - np.array(digit.shape),
    ).astype(int)
    canvas[top : top + digit.shape[0], left : left + digit.shape[1]] = digit
    return resized(ndimage.gaussian_filter(canvas, FINE / 5), SIDE, SIDE).clip(0, 1)
