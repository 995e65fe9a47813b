"""What the lab holds: things that all visitors share, and each visitor's own."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from glassnet.api.classroom import COURSE_MODELS
from glassnet.data.dataset import Dataset
from glassnet.data.sources import load_data
from glassnet.errors import GlassnetError
from glassnet.memory import in_bytes
from glassnet.models.transformer import Transformer
from glassnet.storage.hub import ModelFiles
from glassnet.storage.pretrained import load_transformer

MAX_VISITORS, IDLE_SECONDS = 200, 1800
MODELS_KEPT = 3
REMEMBERED_BYTES = 300_000_000


class NotYetError(Exception):
    """The page shows the message, and asks again."""


class GoneError(GlassnetError):
    """The page asked about work that the server no longer has, and will start it again."""


@dataclass
class Visitor:
    """One browser tab. It has at most one piece of work of each kind."""

    lab: "Lab"
    work: dict[str, Any] = field(default_factory=dict)
    last_seen: float = 0.0

    def get(self, kind: str) -> Any:
        if kind not in self.work:
            raise GoneError("The server no longer has this work. Start it again.")
        return self.work[kind]


class Lab:
    def __init__(self, shared: bool, models: list[str], shows_solutions: bool) -> None:
        self.shared, self.shows_solutions = shared, shows_solutions
        # Visitors see a folder's name only, never where it is on the host.
        self.offered = {
            Path(x).resolve().name if Path(x).is_dir() else x: x for x in models or COURSE_MODELS
        }
        self._visitors: OrderedDict[str, Visitor] = OrderedDict()
        self._models: OrderedDict[str, tuple[str, Future[Transformer]]] = OrderedDict()
        self._remembered: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    @cached_property
    def mnist(self) -> Dataset:
        return load_data("mnist")

    def visitor(self, name: str) -> Visitor:
        visitor = self._visitors.pop(name, None) or Visitor(self)
        now = time.monotonic()
        self._visitors[name], visitor.last_seen = visitor, now
        while (
            len(self._visitors) > MAX_VISITORS
            or next(iter(self._visitors.values())).last_seen < now - IDLE_SECONDS
        ):
            self._visitors.popitem(last=False)
        return visitor

    def remembered(self, key: Hashable, work: Callable[[], tuple[Any, int]]) -> Any:
        """A result that depends on its key alone. `work` returns it with its size in bytes."""
        self._remembered[key] = found = self._remembered.pop(key, None) or work()
        kept, room = self._remembered, max(REMEMBERED_BYTES, found[1])
        while len(kept) > 200 or sum(size for _, size in kept.values()) > room:
            kept.popitem(last=False)
        return found[0]

    def model(self, name: str) -> Transformer:
        """Models load on threads of their own, so that a download holds nobody up."""
        if self.shared and name not in self.offered:
            raise GlassnetError(f"The host offers only these models: {', '.join(self.offered)}.")
        if name not in self._models:
            source = self.offered.get(name, name)
            here = ModelFiles(source).find("config.json", download=False)
            size = f" ({in_bytes(COURSE_MODELS[name])})" if name in COURSE_MODELS else ""
            self._models[name] = (
                f"Loading {name}…" if here else f"Downloading {name}{size}, once only…",
                Future(),
            )
            threading.Thread(
                target=_load, args=(source, name, self._models[name][1]), daemon=True
            ).start()
        self._models.move_to_end(name)
        while len(self._models) > max(MODELS_KEPT, len(self.offered)):
            self._models.popitem(last=False)
        message, future = self._models[name]
        if not future.done():
            raise NotYetError(message)
        if error := future.exception():
            del self._models[name]  # so that it can be tried again
            # The message may name the host's files, so a class does not get it.
            known = isinstance(error, GlassnetError) and not self.shared
            raise GlassnetError(
                str(error) if known else f"The host's computer could not load {name}."
            )
        return future.result()


def _load(source: str, name: str, future: Future[Transformer]) -> None:
    try:
        model = load_transformer(source)
        model.about["name"] = name
        future.set_result(model)
    except Exception as error:
        future.set_exception(error)
