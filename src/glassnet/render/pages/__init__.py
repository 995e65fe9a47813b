"""How each kind of result is laid out. `page(result)` works for all of them."""

from glassnet.render.pages import (
    attention,
    decision,
    exercises,
    graph,
    insight,
    language,
    measures,
    training,
)
from glassnet.render.pages.layout import page

__all__ = [
    "attention",
    "decision",
    "exercises",
    "graph",
    "insight",
    "language",
    "measures",
    "page",
    "training",
]
