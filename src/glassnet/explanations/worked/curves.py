"""Lines of working for an activation and for its slope."""

from typing import Any

from glassnet.core.trace import Trace
from glassnet.errors import GlassnetError
from glassnet.explanations.worked.lines import (
    Line,
    short,
    term,
)
from glassnet.nn.activations import activation_name

# How an activation and its slope are written on paper, in terms of {z} and {a}.
ON_PAPER = {
    "sigmoid": ("1 / (1 + exp(−{z}))", "{a}·(1 − {a})"),
    "tanh": ("tanh({z})", "1 − {a}²"),
    "relu": ("max(0, {z})", "[{z} > 0]"),
    "identity": ("{z}", "1"),
    "step": ("[{z} > 0]", "0"),
}


def elementwise(activation: str) -> str:
    if (name := activation_name(activation)) == "softmax":
        raise GlassnetError(
            "Softmax mixes a whole layer. Choose another activation, or the temperature exercise."
        )
    return name


def slopes(seen: Trace, z: str, a: str) -> Any:
    """∂a/∂z for each neuron, where these two are names in the trace."""
    return seen.gradient(z, of=lambda values: values[a].sum())


def _on_paper(activation: str) -> tuple[str, str]:
    name = activation.replace("_", " ")
    return ON_PAPER.get(activation, (name + "({z})", name + "′({z})"))


def _filled(form: str, symbols: tuple[str, str], z: float, a: float) -> tuple[str, str]:
    numbers = form.format(z=term(z) if "−{z}" in form else short(z), a=term(a))
    return form.format(z=symbols[0], a=symbols[1]), numbers


def activation_line(activation: str, symbols: tuple[str, str], z: float, a: float) -> Line:
    """`symbols` are what z and a are called."""
    return Line(symbols[1], *_filled(_on_paper(activation)[0], symbols, z, a), float(a))


def slope_line(activation: str, symbols: tuple[str, str], z: float, a: float, slope: float) -> Line:
    name = f"∂{symbols[1]}/∂{symbols[0]}"
    return Line(name, *_filled(_on_paper(activation)[1], symbols, z, a), float(slope))
