"""`gn.trace`: run a model and see inside it."""

from typing import Any

import numpy as np

from glassnet import engines
from glassnet.api import display as display  # a trace draws itself in a notebook
from glassnet.core import trace as core
from glassnet.core.arrays import numbers
from glassnet.core.module import Module
from glassnet.core.names import Edits, Patterns
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.engines.compiling import is_own
from glassnet.errors import GlassnetError
from glassnet.explanations.stages import predicting_position
from glassnet.explanations.words import tokenizer_of
from glassnet.language.watching import padded, watch_text
from glassnet.models.outputs import ends_in_a_layer, find_cost
from glassnet.models.transformer import Transformer
from glassnet.nn.costs import Cost
from glassnet.training.feeds import tried


def trace(
    model: Any,
    x: Any,
    *,
    target: Any = None,
    cost: str | Cost | None = None,
    record: Patterns | None = None,
    edit: Edits | None = None,
    gradients: bool = False,
    engine: str | None = None,
) -> core.Trace:
    """Run a model, or any function of a tensor, and get its values and gradients by name.

    `record` lists the names to keep (`*` matches anything; the default is all). `edit` maps a name
    to a function of that value, or to its replacement. A `target` adds the "cost". With a narrow
    `record` and no target, pass `gradients=True` if you will ask for any.

    A language model takes a text, a list of texts or token ids. Its target is the next token (or
    the one for its mask), or one id for each position. Runs that need no gradients may be compiled.

    >>> from glassnet import Neuron
    >>> t = trace(Neuron([0.5, -0.4], bias=0.1), [1, 0], target=1)
    >>> print(f"{t['z']:.1f} {t['a']:.6f} {t['cost']:.6f} {t.gradient('bias'):.6f}")
    0.6 0.645656 0.125559 -0.162137
    """
    engines.chosen(engine)
    if isinstance(model, Transformer):
        is_batch = (
            isinstance(x, list | tuple) and len(x) > 0 and all(isinstance(text, str) for text in x)
        )
        ids, lengths = padded(model, x) if is_batch else (model.ids(x), None)
        judge = (
            None
            if target is None
            else _text_cost(model, ids, lengths, target, find_cost(model, cost))
        )
        padding = {} if lengths is None else {"lengths": lengths}
        return watch_text(
            model, ids, record, edit, cost=judge, gradients=gradients, engine=engine, **padding
        )
    # The tape shows whether an edit took hold.
    gradients = gradients or bool(edit and is_own(model))
    if target is None:
        return core.trace(model, x, None, record, edit, gradients)
    # Before own code can run.
    target = as_tensor(
        target if isinstance(target, Tensor) else numbers("target", target), np.float64
    )
    # Which cost suits own code is seen from its outputs, and an edit must not change the choice.
    is_unknown = not ends_in_a_layer(model) and not callable(cost)
    unedited = tried(model, x) if edit and is_unknown and isinstance(model, Module) else None

    def of_output(outputs: Tensor) -> Tensor:
        return find_cost(model, cost, outputs if unedited is None else unedited)(outputs, target)

    return core.trace(model, x, of_output, record, edit, gradients)


def _text_cost(
    model: Transformer, ids: Array, lengths: Array | None, target: Any, measure: Cost
) -> core.Cost:
    if isinstance(target, str):
        pieces = tokenizer_of(model).tokens(target, special=False)
        if len(pieces) != 1:
            raise GlassnetError(
                f"The target must be one token, but it is {[x.text for x in pieces]}."
            )
        target = pieces[0].id
    if np.ndim(target) == 0 and ids.ndim == 1:
        return lambda logits: measure(logits[predicting_position(model, ids)], target)
    if lengths is not None:
        raise GlassnetError(
            "With a target, trace one text at a time, or a batch of ids of equal length."
        )
    return lambda logits: measure(logits, target)
