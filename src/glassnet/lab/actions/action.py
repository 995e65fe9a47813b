"""Declaring actions, and the forms in which their results travel."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, InstanceOf, validate_call

from glassnet.core.tape import Array
from glassnet.lab.state import Visitor
from glassnet.render import blocks
from glassnet.render.pages import page

F = TypeVar("F", bound=Callable[..., Any])
Who = InstanceOf[Visitor]
Name = Annotated[str, Field(max_length=300)]
Index = Annotated[int, Field(ge=0, le=10**9)]
Number = Annotated[float, Field(ge=-1000, le=1000)]
Rate = Annotated[float, Field(gt=0, le=100)]


@dataclass
class Action:
    run: Callable[..., Any]
    quick: bool  # someone is dragging or typing, so it goes ahead of training
    takes_file: bool


ACTIONS: dict[str, Action] = {}


def action(name: str, quick: bool = False, takes_file: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        checked = validate_call(config=ConfigDict(defer_build=True))(function)
        ACTIONS[name] = Action(checked, quick, takes_file)
        return function

    return register


@action("leave", quick=True)
def leave(visitor: Who) -> None:
    """The tab is closing. The server forgets its work."""
    visitor.work.clear()


def heat(values: Array, limit: float | None = None) -> dict[str, Any]:
    """An array to be drawn as colours, in one signed byte for each number."""
    limit = limit or float(np.abs(values).max()) or 1.0
    shades = np.rint(np.nan_to_num(values / limit).clip(-1, 1) * 127).astype(np.int8)
    return {"shape": shades.shape, "shades": b64encode(shades.tobytes()).decode()}


def laid_out(result: Any) -> list[dict[str, Any]]:
    """The blocks that the terminal would show, for the page to put in its own style."""
    found = []
    for block in result if isinstance(result, list) else page(result).blocks:
        if isinstance(block, blocks.Working):
            block = blocks.Table(
                ["", ""], [[line.name, f"= {line.right_side}"] for line in block.lines]
            )
        if not isinstance(block, blocks.Figure | blocks.Pixels):
            found.append({"kind": type(block).__name__, **vars(block)})
    return found
