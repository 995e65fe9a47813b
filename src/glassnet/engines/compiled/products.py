"""Choosing the kernel for a matrix product, and how threads share it."""

import math

import numpy as np

from glassnet.engines.compiled.loops import Step, loop_call
from glassnet.engines.compiled.machine import AVX512, LANES, THREADS, type_name
from glassnet.engines.compiled.product_sources import DEPTH_BLOCK, panel_bytes, product_source
from glassnet.engines.compiled.views import Call, View, merge_axes

BATCH_AXES = 3
BY_BATCH, BY_ROWS, BY_COLUMNS = range(3)
WORK_PER_THREAD = 100_000  # multiplications
# (rows, vectors) of a tile, with its share of the peak speed
TILES = (
    {(6, 4): 1.0, (4, 4): 0.95, (8, 2): 0.9, (8, 1): 0.6} if AVX512 else {(6, 2): 1.0, (8, 1): 0.7}
)
DOT_ROWS = 4 if AVX512 else 2


def product_calls(a: View, b: View, c: View, from_memory: bool) -> list[Call]:
    """The calls for c = a @ b, or none if there is no kernel for it. B is packed along one axis.

    `from_memory` says that the plan reads too much for B to stay in a cache between runs.
    """
    reads, batch = [a, b], c.shape[:-2]
    rows, depth = a.shape[-2:]
    columns = b.shape[-1]
    a, b = (x.stretched((*batch, *x.shape[-2:])) for x in (a, b))
    counts, (a_batch, b_batch, c_batch) = merge_axes(batch, [x.strides[:-2] for x in (a, b, c)])
    a_row, c_row = a.strides[-2], c.strides[-2]
    if rows == 1 and counts and b_batch[-1] == 0:  # single rows that meet the same B are one matrix
        rows = counts.pop()
        a_row = a_batch.pop()
        c_row = c_batch.pop()
        b_batch.pop()
    if len(counts) > BATCH_AXES:
        return []
    matrices = math.prod(counts)
    pad = [0] * (BATCH_AXES - len(counts))

    b_bytes = depth * columns * b.dtype.itemsize
    few = rows <= 4 or (depth >= 256 and min(rows, columns) <= 32)
    height, vectors = (1, 4) if rows == 1 else min(TILES, key=lambda t: _cost(rows, columns, *t))
    along_depth = a.is_packed_along(-1) and b.is_packed_along(-2)
    stream = from_memory and rows == matrices == 1 and min(depth, columns) >= 128
    if stream and (along_depth or (b.is_packed_along(-1) and depth % 2 == 0)):
        reading = "two columns" if along_depth else "two rows"
        height = 2
        vectors = 4 if AVX512 else 2
    elif few and along_depth:
        reading = "dot"
        height = 1 if rows == 1 else DOT_ROWS
        vectors = 4
    elif not b.is_packed_along(-1):
        reading = "turned"
    elif from_memory and rows <= 32 and b_bytes > 2**15:
        reading = "streamed"
    else:
        reading = "copied" if rows > 32 and b_bytes > 2**17 else "in place"
    packs = reading in ("copied", "turned")
    wide_stream = reading == "streamed" and columns > vectors * LANES
    even_block = LANES * math.ceil(depth / math.ceil(depth / DEPTH_BLOCK) / LANES)
    depth_block = (8 if rows <= height else 32) if wide_stream else even_block

    work = matrices * (max(rows, 8) if b_bytes > 2**16 else rows) * columns * depth
    parts = max(1, min(THREADS, work // WORK_PER_THREAD))
    narrow = rows <= height and columns <= vectors * LANES
    if matrices % parts == 0 or matrices >= 4 * parts or narrow:
        sharing = BY_BATCH
    elif (
        rows > columns
        or (reading == "in place" and rows > 8)
        or (reading != "dot" and rows > 200 > depth)
    ):
        sharing = BY_ROWS
    else:
        sharing = BY_COLUMNS
    if sharing == BY_BATCH and rows >= 64 * parts and matrices % parts and matrices < 16 * parts:
        sharing = BY_ROWS  # a matrix left over would keep the other threads waiting
    parts = min(parts, matrices) if sharing == BY_BATCH else parts

    panels = View.fresh((packs * parts * panel_bytes(vectors, c.dtype),), np.dtype(np.uint8))
    if reading == "two rows":
        parts = min(parts, depth // 2)
        panels = View.fresh((parts, columns), c.dtype)
        c_row = columns * c.dtype.itemsize
    arguments = [
        *(rows, columns, depth, sharing, *[1] * len(pad), *counts),
        *(a, *pad, *a_batch, a_row, a.strides[-1]),
        *(b, *pad, *b_batch, *b.strides[-2:]),
        *(c, *pad, *c_batch, c_row, depth_block, panels),
    ]
    source = product_source(reading, height, vectors, c.dtype, b.dtype)
    label = f"matmul {matrices}×({rows}×{depth} @ {depth}×{columns}), {reading}"
    call = Call(label, reads, [c, panels], source, arguments, parts)
    return [call, _sum_of_rows(panels, c)] if reading == "two rows" else [call]


def _sum_of_rows(rows: View, target: View) -> Call:
    count, width = rows.shape
    each = [rows.sliced((slice(i, i + 1), slice(None)), (1, width)) for i in range(count)]
    steps = [
        Step("add", (count + i - 2 if i > 1 else 0, i), type_name(rows.dtype))
        for i in range(1, count)
    ]
    return loop_call(target.shape, each, steps, [(2 * count - 2, target)])


def _cost(rows: int, columns: int, height: int, vectors: int) -> float:
    width = vectors * LANES
    padded = math.ceil(rows / height) * height * math.ceil(columns / width) * width
    return padded / TILES[height, vectors]
