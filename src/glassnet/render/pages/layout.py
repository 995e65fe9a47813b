"""The function that each kind of result registers its layout with."""

from functools import singledispatch

from glassnet.errors import GlassnetError
from glassnet.render.blocks import Page


@singledispatch
def page(result: object) -> Page:
    if isinstance(result, Page):
        return result
    raise GlassnetError(f"There is no page for a {type(result).__name__}.")
