"""Timing contestants fairly on a machine whose speed drifts."""

import os
import platform
import time

import numba
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from glassnet.engines.compiled import machine


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_of(contestants, rounds, patience=6.0):
    """Each contestant's best time over interleaved rounds, after one run to warm up.

    A contestant that returns a float has timed itself. One that has used up its `patience` in
    seconds sits out the remaining rounds.
    """
    times = {name: [] for name in contestants}
    for job in contestants.values():
        job()
    for _ in range(rounds):
        for name, job in contestants.items():
            if sum(times[name]) < patience:
                time.sleep(0.25)  # let the last contestant's threads go to sleep
                start = time.perf_counter()
                result = job()
                elapsed = time.perf_counter() - start
                times[name].append(result if isinstance(result, float) else elapsed)
    return {name: min(values) for name, values in times.items()}


def print_table(title, columns, rows):
    """In Markdown, ready for the performance page."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    print(f"{title}\n{platform.platform(terse=True)}, {machine.CPU}, {machine.THREADS} threads")
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, which may slow NumPy and scikit-learn. Unset it.")
    Console(width=200).print(table)


@numba.njit(parallel=True, fastmath=True)
def _read_all(rows):
    totals = np.zeros(len(rows), np.float32)
    for i in numba.prange(len(rows)):
        total = np.float32(0)
        for j in range(rows.shape[2]):
            total += rows[i, 0, j] + rows[i, 1, j]
        totals[i] = total
    return totals


def limit_probes():
    """Two contestants that measure the machine: seconds to read 1 GB, and to do 1 TFLOP."""
    block = np.ones((machine.THREADS, 2, 125_000_000 // machine.THREADS), np.float32)
    square = np.ones((3000, 3000), np.float32)
    return {
        "memory": lambda: min(seconds(lambda: _read_all(block)) for _ in range(4)),
        "arithmetic": lambda: min(seconds(lambda: square @ square) for _ in range(2)) / 0.054,
    }
