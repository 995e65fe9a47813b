"""The one thread that computes. Quick jobs go first, and one that nobody waits for is dropped."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from glassnet.errors import GlassnetError

MAX_WAITING = 400
HEAD_START = 2.0  # seconds that a quick job may overtake a slow one by


class Worker:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, Future[Any], Callable[[], Any]]] = []
        self._newest: dict[Any, Future[Any]] = {}
        self._changed = threading.Condition()
        self._order = itertools.count()
        self._last_compile = -1e9
        logging.getLogger("glassnet.compiling").setLevel(logging.DEBUG)
        logging.getLogger("glassnet.compiling").addFilter(self._note_compiling)
        threading.Thread(target=self._work, daemon=True).start()

    def _note_compiling(self, record: logging.LogRecord) -> bool:
        self._last_compile = time.monotonic()
        return record.levelno > logging.DEBUG

    def status(self) -> dict[str, Any]:
        return {
            "compiling": time.monotonic() - self._last_compile < 1.5,
            "waiting": len(self._waiting),
        }

    def submit(self, channel: Any, job: Callable[[], Any], quick: bool) -> Future[Any]:
        """A job replaces the one on the same channel that has not started yet."""
        future: Future[Any] = Future()
        with self._changed:
            if older := self._newest.get(channel):
                older.cancel()
            if len(self._waiting) >= MAX_WAITING:
                raise GlassnetError("The lab is too busy. Try again in a moment.")
            self._newest = {key: x for key, x in self._newest.items() if not x.done()}
            self._newest[channel] = future
            heapq.heappush(
                self._waiting,
                (time.monotonic() - HEAD_START * quick, next(self._order), future, job),
            )
            self._changed.notify()
        return future

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                *_, future, job = heapq.heappop(self._waiting)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
