"""Source for matrix products: C = AB, a small tile of C at a time, with the tile in registers.

These are written here and not sent to BLAS because they read 8- and 16-bit weights as they lie,
take any strides, cost nanoseconds to call, and share their threads with the fused loops.

In a template, a line with {i} is written once for each row of the tile, one with {j} for each
column, and one with {line} for each cache line. A tile that hangs over an edge repeats the last row.
"""

from functools import cache
from itertools import product
from textwrap import indent
from typing import Any

from glassnet.core.tape import DType
from glassnet.engines.compiled.loops import kernel_source
from glassnet.engines.compiled.machine import LANES, type_name

DEPTH_BLOCK, ROW_BLOCK = 640, 288  # this much of A stays in the second-level cache
AHEAD = 3072  # bytes between what is being fetched from main memory and what is being used

NAMES = (
    "rows columns depth sharing n0 n1 n2 a a0 a1 a2 a_row a_step b b0 b1 b2 b_step b_column "
    "c c0 c1 c2 c_row depth_block panels"
).split()

EACH_MATRIX = """\
first, last = share(n0 * n1 * n2, 1, part, parts) if sharing == 0 else (0, n0 * n1 * n2)
top, bottom = share(rows, {height}, part, parts) if sharing == 1 else (0, rows)
left, right = share(columns, {width}, part, parts) if sharing == 2 else (0, columns)
for matrix in range(first, last):
    rest, i2 = split(matrix, n2)
    i0, i1 = split(rest, n1)
    A = a + i0 * a0 + i1 * a1 + i2 * a2
    B = b + i0 * b0 + i1 * b1 + i2 * b2
    C = c + i0 * c0 + i1 * c1 + i2 * c2
"""

# For few rows, with A and B both packed along the depth: each entry of C is one dot product.
# Four columns are read side by side, but fetched in the order in which they lie in memory.
DOT = """\
    for n in range(left, right, 4):
        B{j} = B + least(n + {j}, right - 1) * b_column
        soon = B0 + {ahead} + least(4 * b_column, 16384)
        for m in range(top, bottom, {height}):
            m{i} = least(m + {i}, bottom - 1)
            s{i}_{j} = start_total({kind})
            for k in range(0, depth, {lanes}):
                count = depth - k
                prefetch(soon + 4 * k * {b_size} + {line} * 64)
                y{j} = cast({kind}, load_cached({b_kind}, B{j} + k * {b_size}, count))
                x{i} = load_cached({kind}, A + m{i} * a_row + k * {size}, count)
                s{i}_{j} = multiply_add(x{i}, y{j}, s{i}_{j})
            store(C + m{i} * c_row + n * {size}, totals(s{i}_0, s{i}_1, s{i}_2, s{i}_3), right - n)
"""

# One row times a matrix that comes from main memory, as for each token that a language model
# writes. Each thread reads its part as two long streams, which is what memory delivers fastest.
# In the second form threads share the depth, and each leaves its own sum in `panels`.
STREAM_COLUMNS = """\
left, right = share(columns, {lanes}, part, parts)
half = split(right - left + 1, 2)[0]
for n in range(left, left + half):
    column{i} = least(n + {i} * half, right - 1)
    B{i} = b + column{i} * b_column
    s{i} = start_total({wide})
    for k in range(0, depth, {width}):
        prefetch_once(B{i} + k * {b_size} + {ahead} + {line} * 64)
        x = load_cached({wide}, a + k * {size}, depth - k)
        y{i} = cast({wide}, load_cached({b_wide}, B{i} + k * {b_size}, depth - k))
        s{i} = multiply_add(x, y{i}, s{i})
    store(c + column{i} * {size}, totals(s{i}), 1)
"""
STREAM_ROWS = """\
top, bottom = share(depth, 2, part, parts)
half, C = split(bottom - top, 2)[0], panels + part * c_row
soon = (split({ahead}, columns * {b_size})[0] + 1) * b_step
for k in range(top, top + half):
    B{i} = b + (k + {i} * half) * b_step
    x{i} = repeat({wide}, a + (k + {i} * half) * a_step)
    for n in range(0, columns, {width}):
        prefetch_once(B{i} + soon + n * {b_size} + {line} * 64)
        s = load({wide}, C + n * {size}, columns - n) if k > top else start_total({wide})
        y{i} = cast({wide}, load_cached({b_wide}, B{i} + n * {b_size}, columns - n))
        s = multiply_add(x{i}, y{i}, s)
        store(C + n * {size}, s, columns - n)
"""

# Each step along the depth adds (a column of A) × (a row of B) to the whole tile.
# Threads that share columns take equal numbers of tiles, so two may each do a part of one panel.
TILE = """\
    left_top, right_bottom = top, bottom
    if sharing == 2:
        down = split(rows - 1, {height})[0] + 1
        start, stop = share(down * (split(columns - 1, {width})[0] + 1), 1, part, parts)
        left, left_top = split(start, down)[0] * {width}, split(start, down)[1] * {height}
        right = least(columns, split(stop + down - 1, down)[0] * {width})
        right_bottom = split(stop, down)[1] * {height} or rows
    for block_number in range(split(depth - 1, depth_block)[0] + 1):
        done = block_number * depth_block
        steps = least(depth_block, depth - done)
BEFORE_BLOCK
        for block in range(top, bottom, {row_block}):
            for n in range(left, right, {width}):
                count = right - n
                begin = max(block, left_top if n == left else top)
                end = least(block + {row_block}, right_bottom if count <= {width} else bottom)
                if begin >= end:
                    continue
                corner = B + done * b_step + n * b_column
BEFORE_PANEL
                for m in range(begin, end, {height}):
BEFORE_TILE
                    m{i} = least(m + {i}, bottom - 1)
                    A{i} = A + m{i} * a_row + done * a_step
                    C{i} = C + m{i} * c_row + n * {size}
                    s{i} = start_total({wide})
                    for k in range(steps):
EACH_STEP
                        s{i} = multiply_add(repeat({wide}, A{i} + k * a_step), y, s{i})
                    if done:
                        s{i} = add(s{i}, load({wide}, C{i}, count))
                    store(C{i}, s{i}, count)
"""
ROW_OF_B = "cast({wide}, load_cached({b_wide}, corner + k * b_step, count))"

# A panel of B is widened and laid out in the order in which it will be read. While it is being
# used, each tile fetches its share of the next one, which lies in `runs` stretches of memory.
PACKED = {
    "BEFORE_BLOCK": "panel = panels + part * {panel_bytes}",
    "BEFORE_TILE": """\
for run in range(fetched, least(fetched + runs_each, runs)):
    for byte in range(0, run_bytes, 64):
        prefetch(corner + {width} * b_column + run * run_gap + byte)
fetched += runs_each""",
    "EACH_STEP": "y = load({wide}, panel + k * {row_bytes}, {width})",
}
SHARE_RUNS = (
    "\nfetched, runs_each = 0, split(runs * {height}, end - begin)[0] + 1 if count > {width} else 0"
)

# The ways in which a tile can get at B.
READINGS = {
    "in place": {"EACH_STEP": "y = " + ROW_OF_B},
    "streamed": {  # in place from main memory: fetch this thread's columns row by row, well ahead
        "BEFORE_BLOCK": """\
span = (right - left) * {b_size}
lead = depth_block if span > {width} * {b_size} else split({ahead}, span + 1)[0]
soon, byte = B + (done + lead) * b_step + left * {b_size}, 0""",
        "EACH_STEP": "y = " + ROW_OF_B + """
prefetch(soon + byte + {line} * 64)
byte += {width} * {b_size}
if byte >= span:
    soon, byte = soon + b_step, 0""",
    },
    "copied": PACKED | {
        "BEFORE_PANEL": """\
for k in range(steps):
    store(panel + k * {row_bytes}, """ + ROW_OF_B + """, {width})
runs, run_bytes, run_gap = steps, {width} * {b_size}, b_step""" + SHARE_RUNS
    },
    "turned": PACKED | {
        "BEFORE_PANEL": """\
for j in range(0, least(count, {width}), {lanes}):
    for k in range(0, steps, {lanes}):
        source, target = corner + j * b_column + k * {b_size}, panel + k * {row_bytes} + j * {size}
        turn({kind}, target, {row_bytes}, {b_kind}, source, b_column, count - j, steps - k)
runs, run_bytes, run_gap = {width}, steps * {b_size}, b_column""" + SHARE_RUNS
    },
}  # fmt: skip
# The places in TILE that a reading fills, and how far each is indented.
HOLES = {"BEFORE_BLOCK": 2, "BEFORE_PANEL": 4, "BEFORE_TILE": 5, "EACH_STEP": 6}


def panel_bytes(vectors: int, dtype: DType) -> int:
    return (DEPTH_BLOCK + LANES) * vectors * LANES * dtype.itemsize


@cache
def product_source(reading: str, height: int, vectors: int, dtype: DType, b_dtype: DType) -> str:
    """`reading` names a template, or one of READINGS. A tile has `height` rows of `vectors` vectors."""
    special = {"dot": EACH_MATRIX + DOT, "two columns": STREAM_COLUMNS, "two rows": STREAM_ROWS}
    template = special.get(reading, EACH_MATRIX + TILE)
    for hole, depth in HOLES.items():
        filling = READINGS.get(reading, {}).get(hole)
        template = template.replace(
            hole + "\n", indent(filling, "    " * depth) + "\n" if filling else ""
        )
    kind = type_name(dtype)
    b_kind = type_name(b_dtype)
    width = vectors * LANES
    words: dict[str, Any] = {
        "kind": kind,
        "wide": f"{kind}_x{vectors}",
        "size": dtype.itemsize,
        "b_kind": b_kind,
        "b_wide": f"{b_kind}_x{vectors}",
        "b_size": b_dtype.itemsize,
        "height": height,
        "width": LANES if reading == "dot" else width,
        "lanes": LANES,
        "row_bytes": width * dtype.itemsize,
        "panel_bytes": panel_bytes(vectors, dtype),
        "ahead": AHEAD,
        "row_block": ROW_BLOCK,
    }
    counts = {"i": height, "j": 4, "line": max(1, width * b_dtype.itemsize // 64)}
    body = []
    for line in template.splitlines():
        repeats = {name: range(count) for name, count in counts.items() if f"{{{name}}}" in line}
        for numbers in product(*repeats.values()):
            body.append(line.format(**words, **dict(zip(repeats, numbers, strict=True))))
    return kernel_source(NAMES, body)
