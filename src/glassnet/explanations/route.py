"""The parts that an input passes through in any model, as a trace saw them."""

from dataclasses import dataclass

from glassnet.core.module import Module
from glassnet.core.tape import Node
from glassnet.core.trace import Trace
from glassnet.errors import GlassnetError
from glassnet.models.network import Network
from glassnet.models.transformer import Transformer
from glassnet.nn.activations import activation_name
from glassnet.nn.layers import Dropout, Layer


@dataclass
class Stop:
    """One run of a part, or a value that own code has named. Only a layer has a `z`."""

    name: str
    kind: str  # a layer's activation, or else the part's class
    a: Node
    z: Node | None = None
    source: Node | None = None  # its input
    part: Module | None = None


def require_network(model: object) -> None:
    if isinstance(model, Transformer):
        raise GlassnetError("For a language model, use gn.lm.explain.")


def stops(seen: Trace, model: Module) -> list[Stop]:
    """In the order in which they were worked out. Of glassnet's own parts, only the outermost count."""
    nodes, found, runs = seen.nodes(), [], dict[str, int]()
    whole = [x.path for x in seen.calls if _is_ours(x.part) and type(x.part) is not Network]
    for call in seen.calls:
        is_inside = any(call.path.startswith(path) and call.path != path for path in whole)
        if is_inside or type(call.part) in (Network, Dropout):
            continue
        runs[call.path] = runs.get(call.path, 0) + 1
        again = f":{runs[call.path]}" if runs[call.path] > 1 else ""
        name = (call.path[:-1] or "output") + again
        if isinstance(call.part, Layer) and (z := nodes.get(f"{call.path}z{again}")):
            a, curve = nodes[f"{call.path}a{again}"], activation_name(call.part.activation)
            found.append(Stop(name, curve, a, z, call.input.node, call.part))
        elif not found or found[-1].a is not call.output.node:
            found.append(Stop(name, type(call.part).__name__, call.output.node, part=call.part))
    others = {"input", "output", "cost", *model.named_arrays()}
    taken = {node for stop in found for node in (stop.a, stop.z)}
    for name, node in nodes.items():
        is_inside = any(name.startswith(path) for path in whole if path)
        if name not in others and node not in taken and not is_inside:
            found.append(Stop(name, "named", node))
    order = {node: place for place, node in enumerate(seen.steps or ())}
    return sorted(found, key=lambda stop: order.get(stop.a, -1))


def _is_ours(part: Module) -> bool:
    return type(part).__module__.startswith("glassnet.")
