"""Feeding a model tokens a few at a time, with a cache of the keys and values so far."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet import engines
from glassnet.core.arrays import aligned_zeros
from glassnet.core.layout import gather
from glassnet.core.names import Edits, Patterns, Watch
from glassnet.core.parameter import Loan, Parameter
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import run_watched
from glassnet.engines.compiling import is_own
from glassnet.engines.settings import Settings
from glassnet.errors import GlassnetError
from glassnet.memory import require_memory
from glassnet.models.transformer import Transformer
from glassnet.nn.activations import log_softmax
from glassnet.nn.attention import Cache
from glassnet.nn.targets import one_hot

CHUNKS = (1, 16, 256)  # one plan serves any number of tokens up to each of these
LAST_NAMES = ("final", "logits", "output")  # unless watched, these are for one token only
FIRST_CAPACITY = 1024
STAGGER = 16  # rows that lie a power of two apart would crowd each other out of the CPU's cache

_programs: weakref.WeakKeyDictionary[Transformer, tuple[Settings, dict[str, engines.Program]]] = (
    weakref.WeakKeyDictionary()
)


def require_causal(model: Transformer, task: str) -> None:
    if not model.architecture.causal:
        raise GlassnetError(
            f"{model.about.get('name')} sees a whole text at once and fills in gaps, so it cannot "
            f"{task}. Use a model that reads left to right, such as gpt2 or smollm2."
        )


def log_probability(logits: Tensor, ids: Tensor) -> Tensor:
    """log P(id) at each position."""
    return (log_softmax(logits) * one_hot(ids, logits.shape[-1], logits.dtype)).sum(-1)


@dataclass(frozen=True)
class PromptEdit:
    """An edit for a text as it was given, and not for the tokens that are generated after it."""

    change: Callable[[Tensor], Tensor]

    def __call__(self, value: Tensor) -> Tensor:
        return self.change(value)


def shared_parameters(model: Transformer, watch: Watch) -> dict[str, Parameter]:
    """Parameters that are recorded just as they are. No program needs to copy them out."""
    recorded = (
        [(name, x) for name, x in model.named_arrays().items() if watch.records(name)]
        if watch.record
        else []
    )
    return {name: x for name, x in recorded if not watch.edits(name)}


def able_engine(model: Transformer, engine: str | None) -> str:
    """Code of your own inside a language model runs for every token, and so on NumPy."""
    engine = engines.chosen(engine)
    return "numpy" if is_own(model, trusting=False) else engine


def _reading_program(model: Transformer, engine: str, watch: Watch) -> engines.Program:
    """Programs that record and edit nothing are kept for as long as the model stays the same."""
    reference = weakref.ref(model)  # the program must not keep the model alive
    shared = set(shared_parameters(model, watch))
    scores_all = any(watch.records(name) or watch.edits(name) for name in LAST_NAMES)

    def read(given: dict[str, Tensor]) -> dict[str, Tensor]:
        stored = {name: x for name, x in given.items() if not name.startswith("@")}
        cache, last = Cache(stored, given["@positions"], given["@slots"]), given.get("@only")
        only = None if scores_all else last
        with Watch(watch.record, watch.edit).on() as now:
            logits = run_watched(reference(), given["@ids"], cache=cache, only=only)
        now.check()
        if "@next" in given:
            answer = log_probability(logits, given["@next"])
        else:
            answer = (logits if last is None or last is only else gather(logits, last, axis=0))[0]
        recorded = {"=" + name: x for name, x in now.values.items() if name not in shared}
        return stored | {"@answer": answer} | recorded

    program = engines.program(read, engine, steady=True)
    if watch.record or watch.edit or engine == "jax":  # a device holds its own copy of the weights
        return program
    if model not in _programs or not _programs[model][0].still_hold():
        _programs[model] = (Settings(model), {})
    return _programs[model][1].setdefault(engine, program)


class Reader:
    """One text being read. `ids` are the tokens so far, and `recorded` is from the latest call."""

    def __init__(
        self,
        model: Transformer,
        engine: str | None = None,
        record: Patterns = (),
        edit: Edits | None = None,
    ) -> None:
        require_causal(model, "continue or score a text")
        self.model, self._asked_engine = model, engine
        self.watch = Watch(record, edit)
        self._watched = bool(self.watch.record or edit)
        # A watched prompt goes in whole, so that what is recorded or edited has all its tokens.
        self._longest = model.architecture.context if self._watched else CHUNKS[-1]
        self._start_afresh()

    def _start_afresh(self) -> None:
        model, watch = self.model, self.watch
        self.ids: list[int] = []
        self._cache: dict[str, Array] = {}
        self._slots = np.zeros(0, np.int32)
        self.recorded: list[dict[str, Array]] = []
        self.shared = {name: np.array(x) for name, x in shared_parameters(model, watch).items()}
        self._engine = able_engine(model, self._asked_engine)
        self._settings = Settings(model)
        self._changed: list[Parameter] = []  # the cache holds only while no weight changes
        self._loan = Loan(model.named_arrays().values(), self._changed.append)
        self._program = self._later = _reading_program(model, self._engine, watch)
        lasting = {name: x for name, x in watch.edit.items() if not isinstance(x, PromptEdit)}
        if len(lasting) < len(watch.edit):
            self._later = _reading_program(model, self._engine, Watch(watch.record, lasting))

    def _make_room(self, length: int) -> None:
        if length <= len(self._slots):
            return
        shape = self.model.architecture
        used = len(self.ids)
        wanted = max(FIRST_CAPACITY, length, len(self._slots) * 6 // 5)
        capacity = min(shape.context, -(-wanted // 256) * 256) + STAGGER
        size = (shape.shared_heads, capacity, shape.head_width)
        needed = 2 * shape.blocks * math.prod(size) * self.model.dtype.itemsize
        require_memory(needed, f"Remembering {length:,} tokens", "Use a shorter text.")
        for name in (
            f"blocks.{i}.attention.{x}" for i in range(shape.blocks) for x in ("keys", "values")
        ):
            larger = aligned_zeros(size, self.model.dtype)
            if used:
                larger[:, :used] = np.asarray(self._cache[name])[:, :used]
            self._cache[name] = engines.resident(larger, self._engine)
        self._slots = np.arange(capacity, dtype=np.int32)

    def _arguments(self, ids: Sequence[int], following: Sequence[int] | None) -> engines.Arguments:
        start, count = len(self.ids), len(ids)
        room = next((size for size in CHUNKS if count <= size), count)
        rows = [ids, range(start, start + count), ids if following is None else following]
        table = np.zeros((3, room), np.int32)
        table[:, :count] = rows
        ids_, positions, next_ = (
            engines.Prefix(row, count, "tokens") if room > 1 else row for row in table
        )
        slots = engines.Prefix(self._slots, start + count, "slots", spare=not self._watched)
        arguments: dict[str, Any] = self._cache | {
            "@ids": ids_,
            "@positions": positions,
            "@slots": slots,
        }
        if following is not None:
            return arguments | {"@next": next_}
        return arguments | ({"@only": np.array([count - 1], np.int32)} if room > 1 else {})

    def _chunks(self, count: int) -> list[slice]:
        self._make_room(len(self.ids) + count)
        return [slice(start, start + self._longest) for start in range(0, count, self._longest)]

    def prepare(self, count: int) -> None:
        """Compile now for a prompt of this many tokens and for single tokens after it."""
        for size in {len(range(count)[chunk]) for chunk in self._chunks(count)}:
            self._program.prepare(self._arguments([0] * size, None))
        self._later.prepare(self._arguments([0], None))

    def _run(self, ids: Sequence[int], following: Sequence[int] | None) -> list[Array]:
        answers, self.recorded = [], []
        for chunk in self._chunks(len(ids)):
            results = self._program(
                self._arguments(ids[chunk], None if following is None else following[chunk])
            )
            self.ids += ids[chunk]
            answers.append(results.pop("@answer"))
            self.recorded.append({name[1:]: value for name, value in results.items()})
        self._program = self._later
        return answers

    def read(self, ids: Sequence[int]) -> Array:
        """Take in more tokens, and return the scores for the one after them."""
        if self._changed:
            ids = self.rewind_to([*self.ids, *ids])
        return self._run(ids, None)[-1]

    def score(self, ids: Sequence[int]) -> Array:
        """Start afresh, and return log P of each token after the first, given those before it."""
        self.ids = []
        return np.concatenate(self._run(ids[:-1], ids[1:]))

    def rewind_to(self, ids: Sequence[int]) -> list[int]:
        """Keep what is shared with the start of `ids`, and return the rest: at least one token."""
        if self._changed or not self._settings.still_hold():
            self._start_afresh()
        pairs = enumerate(zip(self.ids, ids[:-1], strict=False))
        del self.ids[next((i for i, (a, b) in pairs if a != b), len(ids) - 1) :]
        return list(ids[len(self.ids) :])
