"""Programs that are captured and then run as plans."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Protocol

import numpy as np

from glassnet.core.tape import Array, Node, active_tape, using
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.engines.capture import Graph, Leftovers, Script, Sketch, needs_numbers
from glassnet.engines.program import Arguments, Function, Prefix, Program, delivered
from glassnet.engines.settings import Settings

PLANS_KEPT = 8
PLANS_BUILT = 24  # for one program's own code; if it takes still other steps, NumPy takes them
KEPT = "@edit "  # starts the names of results that nobody asked for


class Executable(Protocol):
    def __call__(self, arguments: Arguments, repeat: int) -> dict[str, Array]: ...
    def source(self) -> str: ...


Build = Callable[[Graph, Arguments, Mapping[str, Array]], Executable]


class StepByStep:
    """A graph that is not worth compiling."""

    def __init__(self, graph: Graph, _: Arguments, held: Mapping[str, Array]) -> None:
        self._graph, self._held = graph, held

    def __call__(self, arguments: Arguments, repeat: int) -> dict[str, Array]:
        arrays: dict[str, Array] = {**arguments, **self._held}  # type: ignore[dict-item]
        for name, node in self._graph.arguments.items():
            node.array = arrays[name]
        with np.errstate(all="ignore"):
            for node in self._graph.nodes:
                node.array = node.primitive.run(node.inputs, node.options)  # type: ignore[union-attr]
        return delivered(
            {name: np.array(x.array) for name, x in self._graph.results.items()}, arrays
        )

    def source(self) -> str:
        return "# Nothing was generated: the steps keep changing."


class Ready:
    """A plan, with all that has to be done in Python before it runs."""

    def __init__(self, sketch: Sketch, script: Script, arguments: Arguments) -> None:
        self.script, self.settings = script, sketch.settings
        self.opening: Script | None = None  # the steps up to the pause, if there was one
        self.loose: dict[int, str] = {}  # constants that have been seen to change
        self.held = {name: x for name, x in sketch.arrays.items() if name not in arguments}
        self._guards, self._upcoming = sketch.guards, sketch.upcoming
        self._parameters = [use.parameter for use in sketch.uses.values()]  # their ids stay taken
        self._written = [use.parameter for use in sketch.written()]
        self.executable: Executable | None = None

    def __call__(
        self, arguments: Arguments, repeat: int, left: Leftovers | None = None
    ) -> dict[str, Array]:
        for name, test, details in self._guards:
            x = arguments[name] if name in arguments else self.held[name]
            test(x.array[: x.length] if isinstance(x, Prefix) else x, *details)
        for name, upcoming in self._upcoming.items():
            self.held[name][:repeat] = upcoming(repeat)
        if left:
            left.work_out({**arguments, **self.held})  # type: ignore[dict-item]
        for parameter in self._written:
            if parameter.loans:
                parameter.will_change()
        assert self.executable
        return self.executable(arguments, repeat)


class _Known(BaseException):
    """The steps so far are those of a plan, so the rest need not be captured again."""


class CapturedProgram(Program):
    """Builds one plan for each set of argument shapes.

    `afresh` is for a user's own code, which may do anything: count, draw random numbers, look at a
    value and branch. It is captured at every call, and a plan is used while the steps are its own.
    """

    def __init__(self, function: Function, build: Build, afresh: bool, steady: bool) -> None:
        super().__init__(function)
        self._build, self._afresh, self._steady = build, afresh, steady
        self._plans: dict[Hashable, Ready] = {}
        self._known: list[Ready] = []
        self._lock = threading.RLock()  # a plan's buffers serve one call at a time
        self.why_plain = None

    def _fixed(self, arguments: Arguments) -> Arguments:
        """The arguments in the form that this engine's plans take."""
        return arguments

    def prepare(self, arguments: Arguments) -> None:
        if not self._afresh:
            with self._lock:
                self._plan(self._fixed(arguments))

    def source(self, arguments: Arguments) -> str:
        with self._lock:
            if not self._afresh:
                ready = self._plan(self._fixed(arguments))
                return ready.executable.source()  # type: ignore[union-attr]
            return self._known[0].executable.source() if self._known else super().source(arguments)  # type: ignore[union-attr]

    def __call__(self, arguments: Arguments, repeat: int = 1) -> dict[str, Array]:
        with self._lock:
            arguments = self._fixed(arguments)
            if not self._afresh:
                results = self._plan(arguments)(arguments, repeat)
            for _ in range(repeat if self._afresh else 0):
                results = self._run_afresh(arguments)
        return {name: value for name, value in results.items() if not name.startswith(KEPT)}

    def _capture(self, sketch: Sketch) -> dict[str, Node]:
        with using(active_tape, sketch), np.errstate(all="ignore"):
            results = {name: as_tensor(x) for name, x in self.function(dict(sketch.given)).items()}
            # An edit may be there only to look. One number from each keeps it from being dropped.
            edits = [Tensor.of(node) for node in sketch.nodes if repr(node.primitive) == "edit"]
            results |= {f"{KEPT}{i}": x[(slice(1),) * x.ndim] for i, x in enumerate(edits)}
            return {name: tensor.node for name, tensor in results.items()}

    def _plan(self, arguments: Arguments) -> Ready:
        key = tuple([_layout(name, value) for name, value in arguments.items()])
        ready = self._plans.pop(key, None)
        if ready is None or (ready.settings and not ready.settings.still_hold()):
            sketch = Sketch(arguments, False, None if self._steady else Settings())
            ready = Ready(sketch, Script(sketch, self._capture(sketch)), arguments)
            if sketch.was_asked or not _is_pure(sketch, sketch.let_go()):
                raise needs_numbers()
            ready.executable = self._build(ready.script.graph({}), arguments, ready.held)
        self._plans[key] = ready
        if len(self._plans) > PLANS_KEPT:
            del self._plans[next(iter(self._plans))]
        return ready

    def first_call(self, arguments: Arguments) -> tuple[dict[str, Array], Ready | None]:
        """Run a function that is promised to be pure. If it turns out so, keep its plan."""
        sketch = Sketch(arguments, True, Settings())
        try:
            ends = self._capture(sketch)
        except BaseException:
            sketch.abandon()
            raise
        if not sketch.shapes_only:
            self.why_plain = "it branches on a tensor, takes its numbers out into NumPy, or makes or alters a model or optimizer"
            return _finished(sketch, ends, arguments), None
        ready = Ready(sketch, Script(sketch, ends), arguments)
        del ends
        is_pure = _is_pure(sketch, left := sketch.let_go())
        self.why_plain = (
            None
            if is_pure
            else "it keeps a tensor for later, changes a field, or draws from its own generator"
        )
        build = self._build if is_pure else StepByStep
        ready.executable = build(ready.script.graph({}), arguments, ready.held)
        return ready(arguments, 1, left), ready if is_pure else None

    def _run_afresh(self, arguments: Arguments) -> dict[str, Array]:
        sketch = Sketch(arguments, True, None)
        self._known = [x for x in self._known if not x.settings or x.settings.still_hold()]
        layouts = [_layout(name, value) for name, value in arguments.items()]
        opening: Script | None = None
        ready: Ready | None = None

        def recognise(ends: Mapping[str, Node]) -> None:
            nonlocal opening, ready
            opening = Script(sketch, ends, layouts)
            ready = next(
                (x for x in self._known if x.opening and x.opening.same_steps(opening)), None
            )

        def on_pause(result: Tensor) -> None:
            recognise({"pause": result.node})
            if ready:
                raise _Known
            sketch.settings = Settings()  # what follows will not be captured again

        sketch.on_pause = on_pause if self.pauses else None
        try:
            ends = self._capture(sketch)
        except _Known:
            ends = {}
        finally:
            sketch.on_pause = None
        if not sketch.shapes_only:
            self.why_plain = "code of your own looks at a tensor's numbers"
            return _finished(sketch, ends, arguments)
        if opening is None:
            recognise(ends)
        assert opening
        if ready is None:
            ready = Ready(sketch, Script(sketch, ends), arguments)
            ready.opening = opening
            self._known += [ready] * (len(self._known) < PLANS_BUILT)
        del ends
        return ready(self._with_loose(ready, opening, arguments), 1, sketch.let_go())

    def _with_loose(self, ready: Ready, now: Script, arguments: Arguments) -> Arguments:
        """A constant that differs from last time, such as a fresh random mask, becomes an argument."""
        assert ready.opening
        for number, before in ready.opening.constants.items():
            array = now.constants[number]
            if (
                array is not before
                and number not in ready.loose
                and array.tobytes() != before.tobytes()
            ):
                ready.loose[number], ready.executable = f"@constant {number}", None
        arguments = {
            **arguments,
            **{name: np.array(now.constants[i], order="C") for i, name in ready.loose.items()},
        }
        if ready.executable is None:
            build = self._build if ready in self._known else StepByStep
            graph = ready.script.graph(ready.loose)
            ready.executable = build(graph, arguments, ready.held)
        return arguments


def pause(result: Tensor) -> Tensor:
    """Say that a user's own code is over for this call, and that all else follows from `result`."""
    tape = active_tape.get()
    if isinstance(tape, Sketch) and tape.shapes_only and tape.on_pause:
        tape.on_pause(result)
    return result


def _is_pure(sketch: Sketch, left: Leftovers) -> bool:
    if left:
        gc.collect()  # nodes in garbage are kept by nobody
    return not left and (sketch.settings is None or sketch.settings.still_hold())


def _finished(sketch: Sketch, ends: Mapping[str, Node], arguments: Arguments) -> dict[str, Array]:
    results = {name: np.array(node.array) for name, node in ends.items()}
    sketch.close()
    return delivered(results, arguments)  # type: ignore[arg-type]


def _layout(name: str, value: Array | Prefix) -> Hashable:
    array = value.array if isinstance(value, Prefix) else value
    return name, array is value, array.shape, array.strides, array.dtype
