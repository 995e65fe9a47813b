"""Language models: everything that `glassnet lm` does, as functions that return plain data."""

from glassnet.api.language import (
    analogy,
    attention,
    chat,
    choose,
    context,
    explain,
    generate,
    neighbours,
    patch,
    perplexity,
    samples,
    size,
    switch_off,
)
from glassnet.api.language_training import train

__all__ = [
    "analogy",
    "attention",
    "chat",
    "choose",
    "context",
    "explain",
    "generate",
    "neighbours",
    "patch",
    "perplexity",
    "samples",
    "size",
    "switch_off",
    "train",
]
