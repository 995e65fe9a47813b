"""Timing contestants fairly on a machine whose speed drifts."""

import os
import platform
import time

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
