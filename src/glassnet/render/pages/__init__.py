"""How each kind of result is laid out. `page(result)` works for all of them."""

from glassnet.render.pages import decision, training
from glassnet.render.pages.layout import page

__all__ = ["decision", "page", "training"]
