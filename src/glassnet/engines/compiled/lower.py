"""Lowering: turn a graph's steps into kernel calls on views."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.tape import Array, Node, Shape
from glassnet.core.tensor import Tensor
from glassnet.engines.capture import Graph
from glassnet.engines.compiled.fuse import Loop, fuse
from glassnet.engines.compiled.loops import Step, loop_call
from glassnet.engines.compiled.machine import can_load, type_name
from glassnet.engines.compiled.products import product_calls
from glassnet.engines.compiled.rows import rows_call
from glassnet.engines.compiled.simplify import fetch, first_of
from glassnet.engines.compiled.views import Buffer, Call, View
from glassnet.engines.program import Arguments, Prefix

CACHE_BYTES = 32 * 2**20


class Lowered:
    """The calls that run a graph, and the views where its returned results end up."""

    def __init__(self, graph: Graph, arguments: Arguments) -> None:
        self.calls: list[Call] = []
        self.fault = np.zeros(1, np.int64)  # a kernel sets it when an id is out of range
        self._views: dict[Node, View] = {}
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for source in node.inputs:
                self._users[source].append(node)
        factors = [n.inputs[1] for n in graph.nodes if n.primitive is arithmetic.matmul]
        self._from_memory = (
            sum(math.prod(x.shape) * x.dtype.itemsize for x in factors) > CACHE_BYTES
        )
        for name, node in graph.arguments.items():
            value = arguments[name]
            strides = (value.array if isinstance(value, Prefix) else value).strides
            self._views[node] = View(Buffer(argument=name), node.shape, strides, node.dtype)

        for item in fuse(graph):
            if isinstance(item, Loop):
                self._loop(item)
            else:
                self._views[item] = self._with_kernel(item) or self._with_numpy(item)

        # A result that still lies in an argument is set aside before any argument is overwritten.
        self.results = {
            name: view if view.buffer.argument is None else self._copy(view)
            for name, view in [(name, self._view(node)) for name, node in graph.results.items()]
        }
        for name in [name for name in self.results if name in graph.arguments]:
            result = self.results.pop(name)
            argument = self._view(graph.arguments[name])
            if (result.shape, result.dtype) != (argument.shape, argument.dtype):
                raise TypeError(f"The result {name!r} differs in shape or type from its argument.")
            self._copy(result, argument)

    def _view(self, node: Node) -> View:
        if node not in self._views:
            assert node.array is not None
            self._views[node] = _constant(node.array)
        return self._views[node]

    def _room_for(self, node: Node) -> View:
        """Fresh memory, laid out so that a transpose and reshape that follow need no copy."""
        users = self._users[node]
        if len(users) == 1 and users[0].primitive is layout.transpose:
            order = users[0].options["order"]
            then = {user.primitive for user in self._users[users[0]]}
            if order[-1] == len(order) - 1 and then == {layout.reshape}:
                back = tuple(np.argsort(order).tolist())
                return View.fresh(users[0].shape, node.dtype).transposed(back)
        return View.fresh(node.shape, node.dtype)

    def _loop(self, loop: Loop) -> None:
        inside = set(loop.nodes)
        sources = list(dict.fromkeys(x for n in loop.nodes for x in n.inputs if x not in inside))
        if any(node.primitive is fetch for node in loop.nodes):
            sources.insert(0, Tensor.of(self.fault.reshape(())).node)  # operand 0, by agreement
        number = {node: index for index, node in enumerate([*sources, *loop.nodes])}
        steps = [
            Step(
                repr(node.primitive), tuple([number[x] for x in node.inputs]), type_name(node.dtype)
            )
            for node in loop.nodes
        ]
        reads = [self._view(node) for node in sources]
        self._views |= {node: self._room_for(node) for node in loop.stored}
        writes = [(number[node], self._views[node]) for node in loop.stored]
        self.calls.append(loop_call((*loop.rows, loop.width), reads, steps, writes))

    def _copy(self, source: View, target: View | None = None) -> View:
        target = target or View.fresh(source.shape, source.dtype)
        self.calls.append(loop_call(target.shape, [source], [], [(0, target)]))
        return target

    def _reshape(self, view: View, shape: Shape, packed: bool = False) -> View:
        new = view.reshaped(shape)
        if new is None or (packed and not new.is_packed_along(-1)):
            new = self._copy(view).reshaped(shape)
        assert new
        return new

    def _with_kernel(self, node: Node) -> View | None:
        """Emit the calls for one step, and return where its value is. None if there is no kernel."""
        x, *more = [self._view(source) for source in node.inputs]
        primitive, options = node.primitive, node.options
        if primitive is layout.transpose:
            return x.transposed(options["order"])
        if primitive is layout.stretch:
            return x.stretched(node.shape)
        if primitive is layout.take_slice:
            return x.sliced(options["slices"], node.shape)
        if not all(can_load(view.dtype) and math.prod(view.shape) for view in (x, *more)):
            return None
        if primitive is layout.reshape:
            return self._reshape(x, node.shape)
        if primitive is first_of:
            return replace(self._reshape(x, x.shape, packed=True), shape=(), strides=())
        if primitive is layout.update_slice:
            result = self._copy(x)
            self._copy(
                more[0], result.sliced(options["slices"], layout.take_slice.shape(x, **options))
            )
            self.calls[-1].is_copy = False  # it fills only a part
            return result
        if primitive is arithmetic.matmul:
            b = more[0]
            b = b if b.is_packed_along(-1) or b.is_packed_along(-2) else self._copy(b)
            calls = product_calls(x, b, result := self._room_for(node), self._from_memory)
            self.calls += calls
            return result if calls else None
        if primitive in (layout.gather, layout.scatter) and more[0].dtype == np.int32:
            return self._move_rows(node, x, *more)
        return None

    def _move_rows(self, node: Node, table: View, ids: View, rows: View | None = None) -> View:
        axis = node.options["axis"]
        groups = math.prod(table.shape[:axis])
        width = math.prod(table.shape[axis + 1 :])
        count = ids.shape[0] if len(ids.shape) == 1 else math.prod(ids.shape)
        if rows is None:
            action = "gather"
            result = rows = View.fresh(node.shape, node.dtype)
        else:
            action = "add" if node.options["add"] else "put"
            result = table = self._copy(table)
        table = self._reshape(table, (groups, table.shape[axis], width), packed=True)
        rows = self._reshape(rows, (groups, count, width), packed=True)
        ids = self._reshape(ids, (count,))
        self.calls.append(rows_call(action, table, ids, rows, _constant(self.fault)))
        return result

    def _with_numpy(self, node: Node) -> View:
        result = View.fresh(node.shape, node.dtype)
        reads = [self._view(source) for source in node.inputs]
        self.calls.append(Call(f"{node.primitive} (NumPy)", reads, [result], step=node))
        return result


def _constant(array: Array) -> View:
    return View(Buffer(constant=array), array.shape, array.strides, array.dtype)
