"""Memory: avoid copies by working in place, and let values share room when their lives allow."""

import math
from collections import defaultdict

from glassnet.core.arrays import CACHE_LINE
from glassnet.engines.compiled.views import Buffer, Call, View


def _last_uses(calls: list[Call], results: list[View]) -> dict[Buffer, int]:
    last = {v.buffer.home: i for i, call in enumerate(calls) for v in (*call.reads, *call.writes)}
    return last | {view.buffer.home: len(calls) for view in results}


def drop_copies(calls: list[Call], results: list[View]) -> list[Call]:
    """Where a copy's source and target can be the same memory, make them so and skip the copy."""
    last = _last_uses(calls, results)
    last_read = {view.buffer: i for i, call in enumerate(calls) for view in call.reads}
    made: dict[Buffer, int] = {}
    dropped = set()
    for index, call in enumerate(calls):
        for view in call.writes:
            made.setdefault(view.buffer, index)
        if not call.is_copy or not call.reads[0].same_layout(call.writes[0]):
            continue
        source, target = call.reads[0].buffer.home, call.writes[0].buffer
        whole = source.size == math.prod(call.reads[0].shape) * call.reads[0].dtype.itemsize
        if not source.passing or not whole:
            continue
        if target.passing and last[source] == index:
            target.merged_into = source
            last[source] = last[target]
            dropped.add(call)
        elif target.argument and last_read.get(target, -1) <= made[source]:
            # A result can be made right in its argument if nothing needs the old value later.
            maker, new = calls[made[source]], call.writes[0]
            old = [view for view in maker.reads if view.buffer is target]
            written = [view for view in maker.writes if view.buffer is source]
            if not old or (maker.in_step and all(view.same_layout(new) for view in old + written)):
                source.merged_into = target
                dropped |= {call, maker} if old and maker.is_copy else {call}
    return [call for call in calls if call not in dropped]


def place(calls: list[Call], results: list[View]) -> tuple[dict[Buffer, int], int]:
    """An offset in one arena for each passing buffer, and the arena's size."""
    last = _last_uses(calls, results)
    offsets: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)  # by size; the latest is likeliest to be cached
    end = 0
    for index, call in enumerate(calls):
        buffers = [view.buffer.home for view in (*call.writes, *call.reads)]
        passing = [buffer for buffer in dict.fromkeys(buffers) if buffer.passing]
        sizes = [math.ceil(buffer.size / CACHE_LINE) * CACHE_LINE for buffer in passing]
        for buffer, size in zip(passing, sizes, strict=True):
            if buffer not in offsets and free[size]:
                offsets[buffer] = free[size].pop()
            elif buffer not in offsets:
                offsets[buffer] = end
                end += size
        for buffer, size in zip(passing, sizes, strict=True):
            if last[buffer] == index:
                free[size].append(offsets[buffer])
    return offsets, end
