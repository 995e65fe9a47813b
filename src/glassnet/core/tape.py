"""The tape: every step of a calculation, in the order in which it happened."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.core.parameter import Parameter
    from glassnet.core.primitive import Primitive
    from glassnet.core.tensor import Tensor

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
Options = dict[str, Any]
T = TypeVar("T")


@dataclass(eq=False, slots=True, weakref_slot=True, repr=False)
class Node:
    """One value and, if it is on a tape, the step that made it: `primitive(*inputs, **options)`."""

    shape: Shape
    dtype: DType
    array: Array | None = None
    primitive: Primitive | None = None
    inputs: tuple[Node, ...] = ()
    options: Options = None  # type: ignore[assignment]


@dataclass(eq=False, slots=True)
class Use:
    """A parameter on one tape: its value at the start, and its value now."""

    parameter: Parameter
    first: Node
    now: Node
    is_written: bool = False
    replaced: dict[int, Node] | None = (
        None  # its values before each time that its field was assigned
    )


class Tape:
    """The steps so far. When no gradient will be asked for, `keeps_steps` is off to save memory."""

    shapes_only = False  # on for a tape whose steps are written down now and worked out later

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.keeps_steps = False
        self.uses: dict[int, Use] = {}  # by the parameter's id
        self.read_out: Node | None = None  # depends on each value whose numbers have left the tape
        self.mode_was_assumed = False
        self.undo: list[Callable[[], None]] = []  # for what has changed beside the tape

    def use(self, parameter: Parameter) -> Use:
        """A parameter joins the tape once, so that all ways to it lead to the same node."""
        if (use := self.uses.get(id(parameter))) is None:
            node = self.start(parameter.numbers)
            use = self.uses[id(parameter)] = Use(parameter, node, node)
        return use

    def close(self) -> None:
        """What was written to parameters reaches their arrays only now, when no step needs them."""
        new = [(use.parameter, np.array(use.now.array)) for use in self.written()]
        for parameter, array in new:
            parameter.overwrite(array)

    def abandon(self) -> None:
        """After an error, nothing is written."""
        while self.undo:
            self.undo.pop()()

    def written(self) -> list[Use]:
        return [use for use in self.uses.values() if use.is_written]

    def detach(self, parameters: Iterable[Parameter]) -> None:
        """Take copies of these parameters, so that changing them no longer changes the tape."""
        moved = {self.uses[id(parameter)].first for parameter in parameters}
        for node in moved:
            node.array = np.array(node.array)
        for node in self.nodes:
            if node.primitive and node.primitive.is_view and node.inputs[0] in moved:
                node.array = node.primitive.run(node.inputs, node.options)
                moved.add(node)

    def __del__(self) -> None:
        """A value that outlives its tape, such as a running mean, must not drag its past along."""
        if not self.shapes_only:
            for node in self.nodes:
                node.primitive, node.inputs = None, ()

    # A tape with `shapes_only` does the following in its own way.

    def start(self, array: Array) -> Node:
        return Node(array.shape, array.dtype, array)

    def postpone(self, primitive: Primitive, inputs: tuple[Node, ...], options: Options) -> Node:
        raise NotImplementedError

    def work_out(self) -> None:
        raise GlassnetError("This tensor comes from a calculation that was never finished.")

    def must_run(self) -> None:
        """Python is about to do something that repeating the tape's steps would not do again."""
        if self.shapes_only:
            self.work_out()

    def varying(self, upcoming: Callable[[int], Array], shape: Shape, dtype: DType) -> Tensor:
        """Numbers that differ each time that the same steps are taken, such as a learning rate.

        `upcoming(n)` hands out those for the next n times.
        """
        from glassnet.core.tensor import Tensor

        return Tensor.of(np.asarray(upcoming(1)[0], dtype))

    def check(
        self, x: Tensor, test: Callable[..., None], *details: Any, each: bool = True
    ) -> Tensor:
        """Hand on `x`, unless `test(numbers, *details)` raises. With `each`, it tests them singly."""
        test(x.node.array, *details)
        return x

    def depends_on(self, settings: object) -> None:
        """The steps would be other ones if this object's fields were changed."""


# While this is the active tape, primitives take and give plain arrays, which is quickest.
BARE = Tape()
active_tape: ContextVar[Tape | None] = ContextVar("active_tape", default=None)


class taping:
    """A `with` block in which a tape is open. If one is open already, it goes on."""

    def __init__(self, keep_steps: bool = True) -> None:
        outer = active_tape.get()
        self.tape = outer or Tape()
        self.is_outermost = outer is None
        self._keep, self._kept = keep_steps, self.tape.keeps_steps

    def __enter__(self) -> Tape:
        self._token = active_tape.set(self.tape)
        self.tape.keeps_steps = self._kept or self._keep
        return self.tape

    def __exit__(self, error: object, *_: object) -> None:
        active_tape.reset(self._token)
        if not self.is_outermost:
            self.tape.keeps_steps = self._kept
        elif error is None:
            self.tape.close()
        else:
            self.tape.abandon()


def current_tape() -> Tape:
    """The open tape, or a blank one."""
    return active_tape.get() or Tape()


@contextmanager
def using(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set a context variable for the length of a `with` block. Other threads do not see it."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
