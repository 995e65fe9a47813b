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
SLOW_STEPS = {"exp", "log", "tanh", "logistic", "erf", "sin", "cos", "noise"}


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
    """`depth` counts the axes that number the rows. Each row is swept once for each reduction."""
    axes, read_count = range(depth), len(operands) - len(stored)
    changes = [operand.changes for operand in operands[:read_count]]
    sweep = [0] * read_count  # how many sweeps must be over before a value can be had
    for step in steps:
        reduces = step.name in REDUCTIONS
        changes.append(EACH_ROW if reduces else max(changes[i] for i in step.inputs))
        sweep.append(max(sweep[i] for i in step.inputs) + reduces)

    def place(index: int) -> str:
        operand, base = operands[index], f"p{index}" if depth else f"x{index}"
        if operand.changes != EACH_COLUMN:
            return base if operand.changes else f"x{index}"
        return f"{base} + j * {operand.itemsize if operand.packed else f'x{index}_{depth}'}"

    def define(value: int) -> str:
        if value >= read_count:
            step = steps[value - read_count]
            inputs = [step.dtype] * (step.name == "cast") + [f"v{i}" for i in step.inputs]
            return f"v{value} = {step.name}({', '.join(inputs)})"
        operand = operands[value]
        if operand.changes != EACH_COLUMN:
            return f"v{value} = repeat({operand.dtype}, {place(value)})"
        if operand.packed:
            return f"v{value} = load({operand.dtype}, {place(value)}, count)"
        return f"v{value} = load_spaced({operand.dtype}, {place(value)}, count, x{value}_{depth})"

    def write(index: int, value: int) -> str:
        if not operands[index].packed:
            return f"store_spaced({place(index)}, v{value}, count, x{index}_{depth})"
        count = "count" if operands[index].changes == EACH_COLUMN else "1"
        return f"store({place(index)}, v{value}, {count})"

    values = range(len(changes))
    reductions = [v for v in values[read_count:] if steps[v - read_count].name in REDUCTIONS]
    outputs = list(enumerate(stored, read_count))
    row = [
        f"p{i} = " + " + ".join([f"x{i}", *(f"i{axis} * x{i}_{axis}" for axis in axes)])
        for i, operand in enumerate(operands)
        if depth and operand.changes
    ]
    for now in range(max(sweep) + 1):
        row += [
            define(v)
            for v in values
            if changes[v] == EACH_ROW and sweep[v] == now and v not in reductions
        ]
        folds = [(v, steps[v - read_count]) for v in reductions if sweep[v] == now + 1]
        puts = [
            (i, v) for i, v in outputs if operands[i].changes == EACH_COLUMN and sweep[v] == now
        ]
        wanted = {step.inputs[0] for _, step in folds} | {v for _, v in puts}
        if not wanted:
            continue
        for v in reversed(values[read_count:]):
            if v in wanted and changes[v] == EACH_COLUMN:
                wanted.update(steps[v - read_count].inputs)
        row += [f"v{v} = start_{step.name}({step.dtype})" for v, step in folds]
        row += [f"for j in range(start, stop, {LANES}):", "    count = stop - j"]
        row += _indented([define(v) for v in sorted(wanted) if changes[v] == EACH_COLUMN])
        row += [f"    v{v} = fold_{s.name}(v{v}, v{s.inputs[0]}, count)" for v, s in folds]
        row += _indented([write(i, v) for i, v in puts])
        if depth and reductions and now == max(1, max(sweep) - 1):  # meanwhile, fetch the next row
            swept = [
                i for i, x in enumerate(operands) if x.changes == EACH_COLUMN and x.itemsize > 2
            ]
            row += [f"    prefetch({place(i)} + x{i}_{depth - 1})" for i in swept]
        row += [f"v{v} = finish_{step.name}(v{v})" for v, step in folds]
    row += [write(i, v) for i, v in outputs if operands[i].changes != EACH_COLUMN]

    names = [f"n{axis}" for axis in range(depth + 1)]
    names += [
        f"x{i}{tail}"
        for i in range(len(operands))
        for tail in ["", *(f"_{a}" for a in range(depth + 1))]
    ]
    body = [define(v) for v in values if changes[v] == ONCE]
    if not depth:
        return kernel_source(names, [*body, f"start, stop = share(n0, {LANES}, part, parts)", *row])
    body.append(f"start, stop = 0, n{depth}")
    body.append(f"first, last = share({' * '.join(names[:depth])}, 1, part, parts)")
    body.append(f"i{depth - 1} = first")
    for axis in reversed(axes[1:]):
        body.append(f"i{axis - 1}, i{axis} = split(i{axis}, n{axis})")
    row.append(f"i{depth - 1} += 1")
    for axis in reversed(axes[1:]):
        row += [f"if i{axis} == n{axis}:", f"    i{axis - 1}, i{axis} = i{axis - 1} + 1, 0"]
    return kernel_source(names, [*body, "for _ in range(first, last):", *_indented(row)])


def _indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


def kernel_source(names: list[str], body: list[str]) -> str:
    """A kernel does its `part` of the work that a row of whole numbers describes."""
    words = set("".join(c if c.isalnum() or c == "_" else " " for c in " ".join(body)).split())
    unpack = [f"{name} = arguments[{i}]" for i, name in enumerate(names) if name in words]
    return "\n".join(["def kernel(arguments, part, parts):", *_indented([*unpack, *body]), ""])
