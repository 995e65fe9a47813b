"""Source for matrix products: C = AB, a small tile of C at a time, with the tile in registers.

These are written here and not sent to BLAS because they read 8- and 16-bit weights as they lie,
take any strides, cost nanoseconds to call, and share their threads with the fused loops.
"""

import math
from functools import cache

import numpy as np

from glassnet.engines.compiled.loops import kernel_source
from glassnet.engines.compiled.machine import AVX512, LANES, THREADS, type_name
from glassnet.engines.compiled.views import Call, View, merge_axes

BATCH_AXES = 3
BY_BATCH, BY_ROWS, BY_COLUMNS = range(3)  # how threads share a product
WORK_PER_THREAD = 100_000  # multiplications
DEPTH_BLOCK, ROW_BLOCK = 512, 384  # this much of A stays in the second-level cache
# (rows, vectors) of a tile, with its share of the peak speed
TILES = (
    {(6, 4): 1.0, (4, 4): 0.95, (8, 2): 0.9, (8, 1): 0.6} if AVX512 else {(6, 2): 1.0, (8, 1): 0.7}
)
DOT_TILE = (4, 4) if AVX512 else (2, 4)

NAMES = (
    "rows columns depth sharing n0 n1 n2 a a0 a1 a2 a_row a_step b b0 b1 b2 b_step b_column "
    "c c0 c1 c2 c_row depth_block ahead panels"
).split()
EACH_MATRIX = """\
first, last = share(n0 * n1 * n2, 1, part, parts) if sharing == 0 else (0, n0 * n1 * n2)
top, bottom = share(rows, {rows}, part, parts) if sharing == 1 else (0, rows)
left, right = share(columns, {columns}, part, parts) if sharing == 2 else (0, columns)
for matrix in range(first, last):
    rest, i2 = split(matrix, n2)
    i0, i1 = split(rest, n1)
    A = a + i0 * a0 + i1 * a1 + i2 * a2
    B = b + i0 * b0 + i1 * b1 + i2 * b2
    C = c + i0 * c0 + i1 * c1 + i2 * c2"""


def product_call(a: View, b: View, c: View) -> Call | None:
    """The call for c = a @ b, or None if there is no kernel for it. B is packed along one axis."""
    reads, writes, batch = [a, b], [c], c.shape[:-2]
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    a, b = (x.stretched((*batch, *x.shape[-2:])) for x in (a, b))
    counts, (a_batch, b_batch, c_batch) = merge_axes(batch, [x.strides[:-2] for x in (a, b, c)])
    a_row, c_row = a.strides[-2], c.strides[-2]
    if rows == 1 and counts and b_batch[-1] == 0:  # single rows that meet the same B are one matrix
        rows, a_row, c_row, _ = counts.pop(), a_batch.pop(), c_batch.pop(), b_batch.pop()
    if len(counts) > BATCH_AXES:
        return None
    matrices, pad = math.prod(counts), [0] * (BATCH_AXES - len(counts))

    kinds = type_name(c.dtype), c.dtype.itemsize, type_name(b.dtype), b.dtype.itemsize
    b_bytes = depth * columns * b.dtype.itemsize
    depth_block, ahead, panel_bytes = DEPTH_BLOCK, 0, 0
    along_depth = a.is_packed_along(-1) and b.is_packed_along(-2)
    if along_depth and (rows <= 4 or (depth >= 256 and min(rows, columns) <= 32)):
        tile = (1, 4) if rows == 1 else DOT_TILE
        ahead = b.strides[-1] * tile[1] * max(1, 4096 // (depth * b.dtype.itemsize * tile[1]))
        source, by_rows = _dot_source(*tile, *kinds), rows > columns
    else:
        tile = (1, 4) if rows == 1 else min(TILES, key=lambda t: _tile_cost(rows, columns, *t))
        if not b.is_packed_along(-1):
            packing = "turned"
        else:
            packing = "copied" if rows > 32 and b_bytes > 32_768 else ""
        if not packing and rows <= tile[0] and columns > 4 * LANES and b_bytes > 2**19:
            depth_block = 8  # B comes from main memory, so read it nearly in order
            ahead = depth_block * b.strides[-2]
        if packing:
            panel_bytes = (DEPTH_BLOCK + LANES) * tile[1] * LANES * c.dtype.itemsize
        source = _tile_source(*tile, *kinds, packing)
        by_rows = rows > columns or (not packing and rows > 8) or rows > 200 > depth

    work = matrices * (max(rows, 8) if b_bytes > 2**16 else rows) * columns * depth
    parts = max(1, min(THREADS, work // WORK_PER_THREAD))
    by_batch = matrices % parts == 0 or matrices >= 4 * parts
    panels = View.fresh((parts * panel_bytes,), np.dtype(np.uint8))
    arguments = [
        *(rows, columns, depth, BY_BATCH if by_batch else BY_ROWS if by_rows else BY_COLUMNS),
        *([1] * len(pad) + counts),
        *(a, *pad, *a_batch, a_row, a.strides[-1]),
        *(b, *pad, *b_batch, *b.strides[-2:]),
        *(c, *pad, *c_batch, c_row, depth_block, ahead, panels),
    ]
    label = f"matmul {matrices}×({rows}×{depth} @ {depth}×{columns})"
    return Call(label, reads, [*writes, panels], source, arguments, parts)


def _tile_cost(rows: int, columns: int, height: int, vectors: int) -> float:
    width = vectors * LANES
    padded = math.ceil(rows / height) * height * math.ceil(columns / width) * width
    return padded / TILES[height, vectors]


def _lines(indent: int, template: str, count: int, each: int = 1) -> list[str]:
    """The template once for every i below `count` and every j below `each`."""
    return ["    " * indent + template.format(i=i, j=j) for i in range(count) for j in range(each)]


@cache
def _dot_source(height: int, width: int, kind: str, size: int, b_kind: str, b_size: int) -> str:
    """For few rows, with A and B both packed along the depth: each entry is one dot product."""
    sums = [", ".join(f"s{i}_{j}" for j in range(width)) for i in range(height)]
    return kernel_source(
        NAMES,
        [
            *EACH_MATRIX.format(rows=height, columns=LANES).splitlines(),
            f"    for n in range(left, right, {width}):",
            *_lines(2, "B{i} = B + least(n + {i}, right - 1) * b_column", width),
            f"        for m in range(top, bottom, {height}):",
            *_lines(3, "m{i} = least(m + {i}, bottom - 1)", height),
            *_lines(3, f"s{{i}}_{{j}} = start_total({kind})", height, width),
            f"            for k in range(0, depth, {LANES}):",
            "                count = depth - k",
            *_lines(4, f"prefetch(B{{i}} + k * {b_size} + ahead)", width * (height == 1)),
            *_lines(
                4, f"y{{i}} = cast({kind}, load({b_kind}, B{{i}} + k * {b_size}, count))", width
            ),
            *_lines(4, f"x{{i}} = load({kind}, A + m{{i}} * a_row + k * {size}, count)", height),
            *_lines(4, "s{i}_{j} = multiply_add(x{i}, y{j}, s{i}_{j})", height, width),
            *(
                f"            store(C + m{i} * c_row + n * {size}, totals({row}), right - n)"
                for i, row in enumerate(sums)
            ),
        ],
    )


@cache
def _tile_source(
    height: int, vectors: int, kind: str, size: int, b_kind: str, b_size: int, packing: str
) -> str:
    """Each step along the depth adds (a column of A) × (a row of B) to the whole tile.

    With `packing`, a panel of B is first widened and laid out in the order that it will be read.
    A tile that hangs over the bottom edge repeats the last row.
    """
    width, row_bytes = vectors * LANES, vectors * LANES * size
    wide, b_wide = f"{kind}_x{vectors}", f"{b_kind}_x{vectors}"
    row_of_b = f"cast({wide}, load({b_wide}, corner + k * b_step, count))"
    pack = {
        "": [],
        "copied": [
            "for k in range(steps):",
            f"    store(panel + k * {row_bytes}, {row_of_b}, {width})",
        ],
        "turned": [
            f"for j in range(0, least(count, {width}), {LANES}):",
            f"    for k in range(0, steps, {LANES}):",
            f"        turn({kind}, panel + k * {row_bytes} + j * {size}, {row_bytes}, {b_kind},",
            f"             corner + j * b_column + k * {b_size}, b_column, count - j, steps - k)",
        ],
    }[packing]
    return kernel_source(
        NAMES,
        [
            f"panel = panels + part * {(DEPTH_BLOCK + LANES) * row_bytes}",
            *EACH_MATRIX.format(rows=height, columns=width).splitlines(),
            "    for block_number in range(split(depth - 1, depth_block)[0] + 1):",
            "        done = block_number * depth_block",
            "        steps = least(depth_block, depth - done)",
            f"        for block in range(top, bottom, {ROW_BLOCK}):",
            f"            for n in range(left, right, {width}):",
            "                count = right - n",
            "                corner = B + done * b_step + n * b_column",
            *("    " * 4 + line for line in pack),
            f"                for m in range(block, least(block + {ROW_BLOCK}, bottom), {height}):",
            *_lines(5, "m{i} = least(m + {i}, bottom - 1)", height),
            *_lines(5, "A{i} = A + m{i} * a_row + done * a_step", height),
            *_lines(5, f"C{{i}} = C + m{{i}} * c_row + n * {size}", height),
            *_lines(5, f"s{{i}} = start_total({wide})", height),
            "                    for k in range(steps):",
            *_lines(
                6,
                "prefetch(corner + k * b_step + ahead + {i} * 64)",
                (height == 1) * width * b_size // 64,
            ),
            "    " * 6
            + f"y = {f'load({wide}, panel + k * {row_bytes}, {width})' if packing else row_of_b}",
            *_lines(
                6, f"s{{i}} = multiply_add(repeat({wide}, A{{i}} + k * a_step), y, s{{i}})", height
            ),
            "                    if done:",
            *_lines(6, f"s{{i}} = add(s{{i}}, load({wide}, C{{i}}, count))", height),
            *_lines(5, "store(C{i}, s{i}, count)", height),
        ],
    )
