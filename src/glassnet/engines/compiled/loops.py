"""Source for a fused loop. Sizes and strides are arguments, so one kernel serves many shapes."""

import math
from functools import cache
from typing import NamedTuple

from glassnet.core.tape import Shape
from glassnet.engines.compiled.fuse import REDUCTIONS
from glassnet.engines.compiled.machine import LANES, THREADS, type_name
from glassnet.engines.compiled.views import Call, View, merge_axes

ONCE, EACH_ROW, EACH_COLUMN = range(3)  # how often a value changes
WORK_PER_THREAD = 60_000  # steps × elements; for less, handing over costs more than it saves
SLOW_STEPS = {"exp", "log", "tanh", "logistic", "erf", "sin", "cos", "noise", "fetch"}


class Step(NamedTuple):
    """`name(*inputs)`. Values are numbered: first the arrays that are read, then the steps."""

    name: str
    inputs: tuple[int, ...]
    dtype: str


class Operand(NamedTuple):
    dtype: str
    itemsize: int
    changes: int
    packed: bool


def loop_call(
    shape: Shape, reads: list[View], steps: list[Step], writes: list[tuple[int, View]]
) -> Call:
    """The call that works out `steps` at every place in `shape`, and writes the numbered values."""
    views = [view.stretched(shape) for view in (*reads, *(view for _, view in writes))]
    reduces = any(step.name in REDUCTIONS for step in steps)
    lengths, strides = merge_axes(shape[:-1] if reduces else shape, [v.strides for v in views])
    if reduces or not lengths:
        lengths.append(shape[-1] if reduces else 1)
        for own, view in zip(strides, views, strict=True):
            own.append(view.strides[-1] if reduces else 0)

    operands = []
    arguments: list[int | View] = list(lengths)
    for view, own in zip(views, strides, strict=True):
        changes = EACH_COLUMN if own[-1] else EACH_ROW if any(own) else ONCE
        size = view.dtype.itemsize
        operands.append(Operand(type_name(view.dtype), size, changes, own[-1] in (0, size)))
        arguments += [view, *own]
    stored = tuple(number for number, _ in writes)
    effort = len(views) + sum(8 if step.name in SLOW_STEPS else 1 for step in steps)
    work = math.prod(lengths[:-1]) * max(lengths[-1], LANES) * effort
    return Call(
        label=" ".join(step.name for step in steps) or "copy",
        reads=reads,
        writes=[view for _, view in writes],
        source=_source(len(lengths) - 1, tuple(operands), tuple(steps), stored),
        arguments=arguments,
        parts=1 if reduces and len(lengths) == 1 else max(1, min(THREADS, work // WORK_PER_THREAD)),
        in_step=not reduces
        and all(0 not in own or lengths == [1] for own in strides[len(reads) :]),
        is_copy=not steps,
    )


@cache
def _source(
    depth: int, operands: tuple[Operand, ...], steps: tuple[Step, ...], stored: tuple[int, ...]
) -> str:
    return _Writer(depth, operands, steps, stored).kernel()


class _Writer:
    """`depth` counts the axes that number the rows. Each row is swept once for each reduction.

    Value k is `vk`. Operand k starts at `xk`, its strides are `xk_0`, `xk_1`, …, and its row is `pk`.
    """

    def __init__(
        self,
        depth: int,
        operands: tuple[Operand, ...],
        steps: tuple[Step, ...],
        stored: tuple[int, ...],
    ) -> None:
        reads = len(operands) - len(stored)
        self.depth, self.operands = depth, operands
        self.steps = dict(enumerate(steps, reads))
        self.outputs = dict(enumerate(stored, reads))
        self.changes = [operand.changes for operand in operands[:reads]]
        self.ready = [0] * reads  # how many sweeps must be over before a value can be had
        for step in steps:
            reduces = step.name in REDUCTIONS
            self.changes.append(EACH_ROW if reduces else max(self.changes[i] for i in step.inputs))
            self.ready.append(max(self.ready[i] for i in step.inputs) + reduces)
        self.reductions = {v: step for v, step in self.steps.items() if step.name in REDUCTIONS}
        self.parked: dict[int, int] = {}  # a slow value, and the output that holds it for now

    def kernel(self) -> str:
        depth = self.depth
        axes = range(self.depth + 1)
        names = [f"n{axis}" for axis in axes]
        names += [
            f"x{i}{tail}"
            for i in range(len(self.operands))
            for tail in ["", *(f"_{a}" for a in axes)]
        ]
        body = [self.define(v) for v, changes in enumerate(self.changes) if changes == ONCE]
        if not depth:
            return kernel_source(
                names, [*body, f"start, stop = share(n0, {LANES}, part, parts)", *self.row()]
            )
        body += [
            f"start, stop = 0, n{depth}",
            f"first, last = share({' * '.join(names[:depth])}, 1, part, parts)",
        ]
        body.append(f"i{depth - 1} = first")
        row = [*self.row(), f"i{depth - 1} += 1"]
        for axis in range(depth - 1, 0, -1):  # the row's indices count up like an odometer
            body.append(f"i{axis - 1}, i{axis} = split(i{axis}, n{axis})")
            row += [f"if i{axis} == n{axis}:", f"    i{axis - 1}, i{axis} = i{axis - 1} + 1, 0"]
        return kernel_source(names, [*body, "for _ in range(first, last):", *_indented(row)])

    def row(self) -> list[str]:
        lines = [
            f"p{i} = "
            + " + ".join([f"x{i}", *(f"i{axis} * x{i}_{axis}" for axis in range(self.depth))])
            for i, operand in enumerate(self.operands)
            if self.depth and operand.changes
        ]
        for now in range(max(self.ready) + 1):
            due = [
                v for v, ready in enumerate(self.ready) if ready == now and v not in self.reductions
            ]
            lines += [self.define(v) for v in due if self.changes[v] == EACH_ROW] + self.sweep(now)
        return lines + [self.write(i, v) for i, v in self.outputs.items() if not self.is_swept(i)]

    def sweep(self, now: int) -> list[str]:
        folds = {v: step for v, step in self.reductions.items() if self.ready[v] == now + 1}
        puts = {i: v for i, v in self.outputs.items() if self.is_swept(i) and self.ready[v] == now}
        wanted = {step.inputs[0] for step in folds.values()} | set(puts.values())
        if not wanted:
            return []
        for v, step in reversed(self.steps.items()):
            if v in wanted and self.changes[v] == EACH_COLUMN and v not in self.parked:
                wanted.update(step.inputs)
        fresh = [v for v in sorted(wanted) if self.changes[v] == EACH_COLUMN]
        body = ["count = stop - j", *map(self.define, fresh)]
        body += [f"v{v} = fold_{s.name}(v{v}, v{s.inputs[0]}, count)" for v, s in folds.items()]
        body += [self.write(i, v) for i, v in (puts | self.park(fresh, now)).items()]
        if self.depth and self.reductions and now == max(1, max(self.ready) - 1):
            # Start fetching the next row.
            large = [i for i, x in enumerate(self.operands) if self.is_swept(i) and x.itemsize > 2]
            body += [f"prefetch({self.place(i)} + x{i}_{self.depth - 1})" for i in large]
        return [
            *(f"v{v} = start_{step.name}({step.dtype})" for v, step in folds.items()),
            f"for j in range(start, stop, {LANES}):",
            *_indented(body),
            *(f"v{v} = finish_{step.name}({step.dtype}, v{v})" for v, step in folds.items()),
        ]

    def park(self, fresh: list[int], now: int) -> dict[int, int]:
        """Later sweeps work values out again. A slow one can wait in an output of the last sweep."""
        slow = [v for v in fresh if v in self.steps and self.steps[v].name in SLOW_STEPS]
        for i, final in self.outputs.items():
            spare = (
                self.is_swept(i)
                and self.operands[i].packed
                and now < self.ready[final] == max(self.ready)
            )
            if (
                spare
                and slow
                and not self.parked
                and self.operands[i].dtype == self.steps[slow[-1]].dtype
            ):
                self.parked[slow[-1]] = i
                return {i: slow[-1]}
        return {}

    def is_swept(self, operand: int) -> bool:
        return self.operands[operand].changes == EACH_COLUMN

    def place(self, index: int) -> str:
        operand = self.operands[index]
        base = f"p{index}" if self.depth and operand.changes else f"x{index}"
        step = operand.itemsize if operand.packed else f"x{index}_{self.depth}"
        return f"{base} + j * {step}" if self.is_swept(index) else base

    def define(self, value: int) -> str:
        if value in self.steps and value not in self.parked:
            step = self.steps[value]
            inputs = ([step.dtype] if step.name == "cast" else []) + [f"v{i}" for i in step.inputs]
            if step.name == "fetch":  # it needs addresses: the fault flag's and the table's
                # A value that stays the same along a row has to fill every lane.
                count = "count" if self.changes[value] == EACH_COLUMN else str(LANES)
                inputs = [step.dtype, "x0", f"x{step.inputs[0]}", *inputs[1:], count]
            return f"v{value} = {step.name}({', '.join(inputs)})"
        index = self.parked.get(value, value)
        operand = self.operands[index]
        place = self.place(index)
        if not self.is_swept(index):
            return f"v{value} = repeat({operand.dtype}, {place})"
        if operand.packed:
            return f"v{value} = load({operand.dtype}, {place}, count)"
        return f"v{value} = load_spaced({operand.dtype}, {place}, count, x{index}_{self.depth})"

    def write(self, index: int, value: int) -> str:
        if not self.operands[index].packed:
            return f"store_spaced({self.place(index)}, v{value}, count, x{index}_{self.depth})"
        return f"store({self.place(index)}, v{value}, {'count' if self.is_swept(index) else 1})"


def _indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


def kernel_source(names: list[str], body: list[str]) -> str:
    """A kernel does its `part` of the work that a row of whole numbers describes."""
    words = set("".join(c if c.isalnum() or c == "_" else " " for c in " ".join(body)).split())
    unpack = [f"{name} = arguments[{i}]" for i, name in enumerate(names) if name in words]
    return "\n".join(["def kernel(arguments, part, parts):", *_indented([*unpack, *body]), ""])
