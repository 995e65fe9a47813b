"""The runner: a compiled loop over a plan's calls, and the threads that help with the large ones.

Each helper watches a mailbox. The leader posts a call there, does its own part, and then either
waits for the helper or, if the call was never picked up, takes it back and does it too. So a
helper that is asleep, or whose core is busy, slows nothing down.
"""

import ctypes
import threading
import time
from functools import cache
from typing import Any

import numpy as np

from glassnet.core.arrays import aligned_zeros
from glassnet.core.tape import Array
from glassnet.engines.compiled.cache import kernel_address
from glassnet.engines.compiled.machine import THREADS
from glassnet.engines.program import on_one_core

# A mailbox holds 0 (empty), 1 (taken) or the address of a call. Mailboxes lie 128 bytes apart,
# and the leader's own says whether a plan is running.
LEAD = """\
def kernel(arguments, count, repeat):
    mailboxes = arguments[count]
    mode = flush_tiny_numbers()
    publish(mailboxes, 1)
    for _ in range(repeat):
        for i in range(count):
            row = arguments[i]
            parts = read(row + 8)
            for part in range(1, parts):
                publish(mailboxes + 128 * part, row)
            call(row, 0)
            for part in range(1, parts):
                if swap_if(mailboxes + 128 * part, row, 0):
                    call(row, part)
                while read(mailboxes + 128 * part):
                    pause()
    publish(mailboxes, 0)
    restore_mode(mode)
"""
HELP = """\
def kernel(arguments, part, patience):
    mailboxes = arguments[0]
    mode = flush_tiny_numbers()
    idle = 0
    while idle < patience:
        row = read(mailboxes + 128 * part)
        if row and swap_if(mailboxes + 128 * part, row, 1):
            call(row, part)
            publish(mailboxes + 128 * part, 0)
        idle = 0 if read(mailboxes) else idle + 1
        pause()
    restore_mode(mode)
"""
PATIENCE = 30_000  # looks at an empty mailbox, under a millisecond, before a helper goes to sleep


@cache
def _function(source: str) -> Any:
    """ctypes lets go of Python's global lock for as long as the kernel runs."""
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    return signature(kernel_address(source))


def _mailboxes() -> Array:
    return aligned_zeros((16 * THREADS,), np.dtype(np.int64))


class _Helpers:
    """One set of threads for the process. A second plan running at the same time goes without."""

    def __init__(self) -> None:
        self.mailboxes = _mailboxes()
        self.in_use = threading.Lock()
        self.alarms: list[threading.Event] = []

    def wake(self, threads: int) -> None:
        for part in range(len(self.alarms) + 1, threads):
            self.alarms.append(alarm := threading.Event())
            arguments = (_function(HELP), part, alarm)
            threading.Thread(target=self._help, args=arguments, daemon=True).start()
        for alarm in self.alarms[: threads - 1]:
            if not alarm.is_set():
                alarm.set()

    def _help(self, watch_mailbox: Any, part: int, alarm: threading.Event) -> None:
        arguments = np.array([self.mailboxes.ctypes.data], np.int64)
        while alarm.wait():
            alarm.clear()
            watch_mailbox(arguments.ctypes.data, part, PATIENCE)


_helpers = _Helpers()


class Segment:
    """Calls that follow one another with no Python in between."""

    def __init__(self, rows: Array, threads: int) -> None:
        self._rows = np.append(rows, 0)
        self._threads = threads
        self._address = self._rows.ctypes.data
        self._unwatched = _mailboxes()
        self._mailboxes = (self._unwatched.ctypes.data, _helpers.mailboxes.ctypes.data)
        self._lead = _function(LEAD)
        if threads > 1:
            _function(HELP)

    def run(self, repeat: int) -> None:
        """Whether helpers pay on short steps depends on how far apart the cores are, and on what
        else is running. So a long run tries both ways first. The results are the same either way."""
        trial = max(4, repeat // 200) if self._threads > 1 and repeat >= 256 else 0
        helped = self._threads > 1 and not on_one_core.get()
        if trial:
            helped = self._timed(trial, True) < self._timed(trial, False)
        self._run(repeat - 4 * trial, helped)

    def _timed(self, repeat: int, helped: bool) -> float:
        self._run(repeat, helped)  # the caches settle, and the helpers wake
        start = time.perf_counter()
        self._run(repeat, helped)
        return time.perf_counter() - start

    def _run(self, repeat: int, helped: bool) -> None:
        helped = helped and _helpers.in_use.acquire(blocking=False)
        try:
            if helped:
                _helpers.wake(self._threads)
            self._rows[-1] = self._mailboxes[helped]
            self._lead(self._address, len(self._rows) - 1, repeat)
        finally:
            if helped:
                _helpers.in_use.release()
