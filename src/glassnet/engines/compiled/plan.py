"""A plan: a graph's calls as one table of whole numbers, which the runner walks without Python."""

import weakref
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from types import SimpleNamespace

import numpy as np

from glassnet.core.arrays import aligned_zeros
from glassnet.core.tape import Array
from glassnet.engines.capture import Extent, Graph
from glassnet.engines.compiled import cache, memory, runner
from glassnet.engines.compiled.lower import Lowered
from glassnet.engines.compiled.simplify import simplify
from glassnet.engines.compiled.views import Buffer, Call, View, extents
from glassnet.engines.program import Arguments, Prefix


class Plan:
    """Each call is a row of the table: its kernel's address, its thread count, its arguments."""

    def __init__(self, graph: Graph, arguments: Arguments, held: Mapping[str, Array]) -> None:
        arguments = {**arguments, **held}
        lowered = Lowered(simplify(graph), arguments)
        self._results, self._fault = lowered.results, lowered.fault
        self.calls = memory.drop_copies(lowered.calls, list(self._results.values()))
        self._offsets, size = memory.place(self.calls, list(self._results.values()))
        self._arena = aligned_zeros((size,), np.dtype(np.uint8))
        self._arena_address = self._arena.ctypes.data
        self._addresses = dict.fromkeys(arguments, 0)
        self._lengths: dict[str, int] = {}
        self._bound: dict[str, weakref.ref[Array]] = {}

        table: list[int] = []
        starts: dict[Call, int] = {}
        address_slots, length_slots = defaultdict(list), defaultdict(list)
        for call in self.calls:
            starts[call] = len(table)
            if call.source:
                table += [cache.kernel_address(call.source), call.parts]
            for value in call.arguments:
                if isinstance(value, View):
                    address_slots[value.buffer.home.argument].append(len(table))
                elif isinstance(value, Extent):
                    length_slots[value.axis].append(len(table))
                table.append(self._address(value) if isinstance(value, View) else value)
        self._table = np.array(table, np.int64)
        self._address_slots = {name: address_slots[name] for name in arguments}
        self._cells = self._table.data  # quicker than the array for one number at a time
        self._length_slots = {axis: np.array(slots) for axis, slots in length_slots.items()}

        # Runs of compiled calls, with the steps that NumPy takes between them.
        self._segments: list[runner.Segment | Call] = []
        for compiled, group in groupby(self.calls, key=lambda call: bool(call.source)):
            calls = list(group)
            rows = self._table.ctypes.data + 8 * np.array([starts[c] for c in calls], np.int64)
            threads = max(call.parts for call in calls)
            self._segments += [runner.Segment(rows, threads)] if compiled else calls
        self._bind(held)
        self._whole = len(self._segments) == 1 and isinstance(self._segments[0], runner.Segment)
        fixed = {name: view for name, view in self._results.items() if not extents(view.shape)}
        self._arrays = {name: self._array(view) for name, view in fixed.items()}

    def _address(self, view: View) -> int:
        buffer: Buffer = view.buffer.home
        if buffer.constant is not None:
            return int(buffer.constant.ctypes.data + view.offset)
        if buffer.argument is not None:
            return self._addresses[buffer.argument] + view.offset
        return int(self._arena_address + self._offsets[buffer] + view.offset)

    def _array(self, view: View) -> Array:
        """A NumPy array over a view's memory, at the lengths of this run."""
        shape = [self._lengths[n.axis] if isinstance(n, Extent) else n for n in view.shape]
        interface = {
            "data": (self._address(view), False),
            "shape": tuple(shape),
            "strides": view.strides,
            "typestr": f"=u{view.dtype.itemsize}",  # bfloat16 has no such code of its own
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface)).view(view.dtype)

    def _bind(self, arguments: Arguments) -> None:
        for name, value in arguments.items():
            if isinstance(value, Prefix):
                if not 0 < value.length <= len(value.array):
                    raise IndexError(f"{name} cannot have a length of {value.length}.")
                self._lengths[value.axis] = value.length
            array = value.array if isinstance(value, Prefix) else value
            if (bound := self._bound.get(name)) is None or bound() is not array:
                address, before = array.ctypes.data, self._addresses[name]
                for slot in self._address_slots[name]:
                    self._cells[slot] += address - before
                self._bound[name], self._addresses[name] = weakref.ref(array), address

    def __call__(self, arguments: Arguments, repeat: int) -> dict[str, Array]:
        self._bind(arguments)
        for axis, slots in self._length_slots.items():
            self._table[slots] = self._lengths[axis]
        whole = self._whole
        for _ in range(1 if whole else repeat):
            for segment in self._segments:
                if isinstance(segment, Call):
                    self._run_in_numpy(segment)
                    continue
                segment.run(repeat if whole else 1)
                if self._fault[0]:
                    self._fault[0] = 0
                    raise IndexError("An index is out of bounds for the table that it looks up.")
        return {
            name: (self._arrays[name] if name in self._arrays else self._array(view)).copy()
            for name, view in self._results.items()
        }

    def _run_in_numpy(self, call: Call) -> None:
        assert call.step and call.step.primitive
        inputs = [self._array(view) for view in call.reads]
        with np.errstate(all="ignore"):
            self._array(call.writes[0])[...] = call.step.primitive.compute(
                *inputs, **call.step.options
            )

    def source(self) -> str:
        """Every kernel once, and then the order in which they are called."""
        sources = list(dict.fromkeys(call.source for call in self.calls if call.source))
        names = {source: f"kernel_{number}" for number, source in enumerate(sources)}
        kernels = [source.replace("kernel", name, 1) for source, name in names.items()]
        calls = [f"# {names.get(call.source, 'python')}: {call.label}" for call in self.calls]
        return "\n\n".join([*kernels, "\n".join(["# One run makes these calls:", *calls])])
