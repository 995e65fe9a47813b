"""The page for a trace: its graph, and its values in a table."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.trace import Trace
from glassnet.explanations.graph import Box, TapeGraph, graph_of
from glassnet.render.blocks import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    Block,
    Figure,
    Page,
    Rows,
    Table,
    Text,
    harmless,
)
from glassnet.render.pages.layout import page

MOST_ROWS, MOST_NUMBERS = 60, 4
ROW, LINE, LETTER, GAP = 1.02, 0.17, 0.072, 0.3  # inches
Place = tuple[int, int]  # (box, row): a box, or the point at which an arrow from it crosses a row


@page.register
def _(seen: Trace) -> Page:
    graph = graph_of(seen)
    blocks: list[Block] = [_figure(graph)] if graph.boxes else []
    blocks += [Text(note, "quiet") for note in graph.notes]
    gradients = {name: box.gradient for box in graph.boxes for name in box.names}
    rows: Rows = []
    for name, node in list(seen.nodes().items())[:MOST_ROWS]:
        axes = ", ".join(f"{axis} {n}" for axis, n in zip(seen.axes(name), node.shape, strict=True))
        rows.append(
            [name, axes, _numbers(node.array), *[_numbers(gradients.get(name))] * bool(graph.of)]
        )
    blocks.append(Table(["name", "axes", "value", *[f"∂{graph.of}/∂value"] * bool(graph.of)], rows))
    if len(seen) > MOST_ROWS:
        blocks.append(Text(f"These are the first {MOST_ROWS} of {len(seen):,} values.", "quiet"))
    return Page("Trace", blocks)


def _numbers(values: Array | None) -> str:
    """All of a few numbers, and the range of many."""
    if values is None or not np.size(values):
        return ""
    values = np.asarray(values)
    if values.size > MOST_NUMBERS:
        return f"{float(values.min()) + 0:.3g} to {float(values.max()) + 0:.3g}".replace("-", "−")
    if values.ndim:
        return f"[{', '.join(map(_numbers, values))}]"
    return str(values) if values.dtype == bool else f"{float(values) + 0:.4g}".replace("-", "−")


def _lines(box: Box) -> list[str]:
    title = " = ".join(harmless(name)[:30] for name in box.names[:3])
    title = f"{title}  ({box.step})" if title and box.step else title or box.step
    size = f"  {'×'.join(map(str, box.shape))}" if math.prod(box.shape) > MOST_NUMBERS else ""
    return [
        title + size,
        _numbers(box.value),
        *([] if box.gradient is None else [f"∂ {_numbers(box.gradient)}"]),
    ]


def _rows(boxes: list[Box]) -> list[int]:
    """Each box lies below all that it is made from. What is given lies just above its first use."""
    rows: list[int] = []
    for box in boxes:
        rows.append(1 + max((rows[i] for i in box.sources), default=-1))
    for i in reversed(range(len(boxes))):
        users = [row for box, row in zip(boxes, rows, strict=True) if i in box.sources]
        rows[i] = min(users) - 1 if users and not boxes[i].sources else rows[i]
    return rows


def _places(boxes: list[Box], widths: list[float]) -> tuple[dict[Place, float], list[list[Place]]]:
    """How far to the right each place is, and the places that each arrow passes through."""
    rows = _rows(boxes)
    arrows = [
        [*((i, row) for row in range(rows[i], rows[j])), (j, rows[j])]
        for j, box in enumerate(boxes)
        for i in box.sources
    ]
    links = [pair for arrow in arrows for pair in pairwise(arrow)]
    every = dict.fromkeys([*(place for arrow in arrows for place in arrow), *enumerate(rows)])
    x: dict[Place, float] = {}
    for row in range(max(rows), -1, -1):  # upwards, each as nearly as may be above its users
        wishes = {}
        for place in (place for place in every if place[1] == row):
            users = [x[below] for above, below in links if above == place]
            wishes[place] = float(np.mean(users)) if users else 0
        order = sorted(wishes, key=wishes.__getitem__)
        room = [(widths[i] if rows[i] == row else 0) + GAP for i, _ in order]
        middles = np.cumsum(room) - np.array(room) / 2
        shift = np.mean([wishes[place] for place in order]) / 2 - np.sum(room) / 2
        x |= dict(zip(order, (middles + shift).tolist(), strict=True))
    return x, arrows


def _figure(graph: TapeGraph) -> Figure:
    boxes, rows = graph.boxes, _rows(graph.boxes)
    texts = [_lines(box) for box in boxes]
    widths = [0.25 + LETTER * max(map(len, lines)) for lines in texts]
    heights = [0.1 + LINE * len(lines) for lines in texts]
    x, arrows = _places(boxes, widths)
    left = min(at - (widths[i] / 2 if rows[i] == row else 0) for (i, row), at in x.items()) - 0.2
    right = max(at + (widths[i] / 2 if rows[i] == row else 0) for (i, row), at in x.items()) + 0.2
    spare = max(0, 4 - (right - left)) / 2
    height = ROW * max(rows) + 0.8

    def draw(figure: Any) -> None:
        from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
        from matplotlib.path import Path

        axes = figure.subplots()
        axes.set(xlim=(left - spare, right + spare), ylim=(height - 0.4, -0.4))
        axes.set_axis_off()
        for number, (first, *between, last) in enumerate(arrows):
            is_twice = arrows.count(arrows[number]) > 1  # as in x · x
            aside = 0.12 * (1 if arrows[number] in arrows[:number] else -1) * is_twice
            lean = float(np.clip(x[(between or [first])[-1]] - x[last], -0.15, 0.15))
            points = [(x[first] + aside, ROW * first[1] + heights[first[0]] / 2)]
            points += [
                (x[place] + aside, ROW * place[1] + end) for place in between for end in (-0.3, 0.3)
            ]
            points.append((x[last] + aside + lean, ROW * last[1] - heights[last[0]] / 2))
            axes.add_patch(
                FancyArrowPatch(
                    path=Path(points), arrowstyle="-|>", mutation_scale=10, color=NEUTRAL
                )
            )
        for i, (box, lines) in enumerate(zip(boxes, texts, strict=True)):
            middle, top = x[i, rows[i]], ROW * rows[i] - heights[i] / 2
            outline = FancyBboxPatch(
                (middle - widths[i] / 2, top),
                widths[i],
                heights[i],
                "round,pad=0,rounding_size=0.06",
            )
            outline.set(facecolor="white" if box.sources else "#eef1f4", edgecolor=NEUTRAL)
            axes.add_patch(outline)
            for line, (text, colour) in enumerate(
                zip(lines, ("black", POSITIVE, NEGATIVE), strict=False)
            ):
                weight = "normal" if line else "bold"
                axes.text(
                    middle,
                    top + 0.06 + LINE * (line + 0.5),
                    text,
                    color=colour,
                    weight=weight,
                    ha="center",
                    va="center",
                    size=8.5,
                )

    what = "Each step" if graph.shows_steps else "Each named value"
    gradient = f", and ∂{graph.of}/∂value in orange" if graph.of else ""
    return Figure(
        f"{what}, with its value in blue{gradient}", draw, (right - left + 2 * spare, height)
    )
