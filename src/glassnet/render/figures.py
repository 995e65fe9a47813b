"""Figures, drawn with Matplotlib in one style, without touching its global settings or a window."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.errors import needed_for
from glassnet.render.blocks import NEGATIVE, POSITIVE, SERIES, Figure, Pixels, harmless

FORMATS = ("png", "svg", "pdf")


@contextmanager
def _style() -> Iterator[None]:
    with needed_for("Drawing"):
        import matplotlib

    settings: Any = {
        "text.parse_math": False,  # a $ in a label is a dollar sign
        "text.usetex": False,
        "font.size": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "axes.prop_cycle": f"cycler(color={SERIES})",
        "axes.formatter.use_mathtext": False,
        "legend.frameon": False,
        "image.interpolation": "nearest",
        "svg.hashsalt": "glassnet",
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw(figures: Sequence[Figure], titled: bool = True) -> Any:
    """One Matplotlib figure with these stacked in it."""
    heights = [figure.size[1] + 0.35 * titled for figure in figures]
    with _style():
        from matplotlib.figure import Figure as Sheet

        sheet = Sheet(
            (max(figure.size[0] for figure in figures), sum(heights)), layout="constrained"
        )
        panels = sheet.subfigures(len(figures), height_ratios=heights, squeeze=False)[:, 0]
        for figure, panel in zip(figures, panels, strict=True):
            figure.draw(panel)
            if titled:
                panel.suptitle(harmless(figure.title), weight="bold", wrap=True)
    return sheet


def as_bytes(figures: Sequence[Figure], kind: str, titled: bool = True) -> bytes:
    file = io.BytesIO()
    with _style():
        draw(figures, titled).savefig(file, format=kind, dpi=150)
    return file.getvalue()


def of_pixels(block: Pixels) -> Figure:
    return Figure("What the network sees", lambda f: ink(f.subplots(), block.image), (1.8, 1.8))


def _frameless(axes: Any) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#d5d9de")


def ink(axes: Any, image: Array) -> None:
    axes.imshow(image, cmap="gray_r", vmin=0, vmax=1)
    _frameless(axes)


def signed(axes: Any, values: Array, limit: float | None = None, **options: Any) -> Any:
    """Blue for positive and vermilion for negative, as everywhere else."""
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE])
    limit = limit or float(np.abs(values).max()) or 1
    _frameless(axes)
    return axes.imshow(values, cmap=colours, vmin=-limit, vmax=limit, **options)


def signed_bars(axes: Any, values: Any, labels: Sequence[str] | None = None) -> None:
    """Horizontal bars, from the top down."""
    axes.barh(range(len(values)), values, color=[NEGATIVE if v < 0 else POSITIVE for v in values])
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.set_yticks(range(len(labels or ())), [harmless(label) for label in labels or ()])


def logarithmic(axis: Any, values: Sequence[float]) -> None:
    """A log scale over whole powers of ten, with plain tick labels since formulas are switched off."""
    powers = np.log10(np.maximum(values, 1e-30))
    limits = 10 ** np.floor(powers.min() - 0.05), 10 ** np.ceil(powers.max() + 0.05)
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": limits})
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def gallery(
    title: str, images: Sequence[Array], captions: Sequence[str], is_signed: bool
) -> Figure:
    """Small pictures, eight to a row."""
    rows = math.ceil(len(images) / 8)

    def paint(figure: Any) -> None:
        for place, (image, caption) in enumerate(zip(images, captions, strict=True), 1):
            axes = figure.add_subplot(rows, 8, place)
            if is_signed:
                signed(axes, image, float(np.percentile(np.abs(image), 99)))
            else:
                ink(axes, image)
            axes.set_title(harmless(caption), size=8, pad=3)

    return Figure(title, paint, (8, 1.16 * rows))
