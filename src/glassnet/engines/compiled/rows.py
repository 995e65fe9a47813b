"""Source for gather and scatter, which move whole rows picked by ids."""

import math
from functools import cache

from glassnet.engines.compiled.loops import kernel_source
from glassnet.engines.compiled.machine import LANES, THREADS, type_name
from glassnet.engines.compiled.views import Call, View

BYTES_PER_THREAD = 40_000
NAMES = "groups size count width table table_group table_row ids ids_step rows rows_group rows_row fault".split()


def rows_call(action: str, table: View, ids: View, rows: View, fault: View) -> Call:
    """`action` is "gather", "put" or "add". Table and rows are (group, row, packed elements)."""
    adds = action == "add"
    kind, unit = (type_name(rows.dtype), rows.dtype.itemsize) if adds else ("uint8_x4", 1)
    width = rows.shape[2] * rows.dtype.itemsize // unit
    arguments = [
        *(*table.shape[:2], ids.shape[0], width),
        *(table, *table.strides[:2], ids, ids.strides[0], rows, *rows.strides[:2], fault),
    ]
    source = _source(action, kind, unit, LANES if adds else 4 * LANES)
    parts = max(1, min(THREADS, math.prod(rows.shape) * rows.dtype.itemsize // BYTES_PER_THREAD))
    if action != "gather":  # an id may occur twice when adding, so then one thread does it all
        return Call(action, [table, ids, rows], [table], source, arguments, 1 if adds else parts)
    return Call(action, [table, ids], [rows], source, arguments, parts)


@cache
def _source(action: str, kind: str, unit: int, lanes: int) -> str:
    there, here = f"there + j * {unit}", f"here + j * {unit}"
    move = {
        "gather": f"store({here}, load({kind}, {there}, left), left)",
        "put": f"store({there}, load({kind}, {here}, left), left)",
        "add": f"store({there}, add(load({kind}, {there}, left), load({kind}, {here}, left)), left)",
    }[action]
    body = f"""\
first, last = share(count, 1, part, parts)
for group in range(groups):
    for i in range(first, last):
        row = read_int32(ids + i * ids_step)
        if row < -size or row >= size:  # nothing else checks bounds in compiled code
            publish(fault, 1)
            continue
        there = table + group * table_group + (row if row >= 0 else row + size) * table_row
        here = rows + group * rows_group + i * rows_row
        soon = (read_int32(ids + least(i + 2, last - 1) * ids_step) - row) * table_row
        for j in range(0, width, {lanes}):
            left = width - j
            prefetch({there} + soon)
            {move}"""
    return kernel_source(NAMES, body.splitlines())
