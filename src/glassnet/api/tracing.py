"""`gn.trace`: run a model and see inside it."""

from typing import Any

from glassnet.core import trace as core
from glassnet.core.names import Edits, Patterns
from glassnet.models.network import find_cost
from glassnet.nn.costs import Cost


def trace(
    model: Any,
    x: Any,
    *,
    target: Any = None,
    cost: str | Cost | None = None,
    record: Patterns | None = None,
    edit: Edits | None = None,
    gradients: bool = False,
) -> core.Trace:
    """Run a model, or any function of a tensor, and get its values and gradients by name.

    `record` lists the names to keep (`*` matches anything; the default is all). `edit` maps a name
    to a function of that value, or to its replacement. A `target` adds the "cost". With a narrow
    `record` and no target, pass `gradients=True` if you will ask for any.

    >>> from glassnet import Neuron
    >>> t = trace(Neuron([0.5, -0.4], bias=0.1), [1, 0], target=1)
    >>> print(f"{t['z']:.1f} {t['a']:.6f} {t['cost']:.6f} {t.gradient('bias'):.6f}")
    0.6 0.645656 0.125559 -0.162137
    """
    measure = find_cost(model, cost)
    of_output = None if target is None else lambda output: measure(output, target)
    return core.trace(model, x, of_output, record, edit, gradients)
