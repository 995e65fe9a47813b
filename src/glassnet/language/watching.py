"""One pass over a whole text, on whichever engine gets the answer sooner."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glassnet import engines
from glassnet.core.names import Edits, Patterns, Watch
from glassnet.core.tape import Array, Node, Tape, active_tape, using
from glassnet.core.tensor import Tensor
from glassnet.core.trace import Cost, Trace, run_watched, trace
from glassnet.engines.capture import Sketch
from glassnet.engines.compiling import is_own
from glassnet.errors import GlassnetError
from glassnet.language.reading import (
    able_engine,
    log_probability,
    require_causal,
    shared_parameters,
)
from glassnet.memory import require_memory
from glassnet.models.transformer import Transformer

WORTH_COMPILING = 10**10  # multiplications; NumPy needs about a tenth of a second for so many


def engine_for(model: Transformer, tokens: int, engine: str | None) -> str:
    """Reading the weights costs as much as some thirty tokens do."""
    small = model.count_parameters() * max(tokens, 30) < WORTH_COMPILING
    return "numpy" if small and not engine else able_engine(model, engine)


def padded(model: Transformer, texts: Sequence[Any]) -> tuple[Array, Array]:
    """Texts as one batch of ids, filled up on the right, and their true lengths."""
    rows = [model.ids(text) for text in texts]
    lengths = np.array([len(row) for row in rows], np.int32)
    return np.stack([np.pad(row, (0, lengths.max() - len(row))) for row in rows]), lengths


def watch_text(
    model: Transformer,
    ids: Array,
    record: Patterns | None,
    edit: Edits | None = None,
    *,
    cost: Cost | None = None,
    gradients: bool = False,
    engine: str | None = None,
    **arrays: Array,
) -> Trace:
    """Like `trace`, but first rehearsed on shapes alone: a wrong name or too much to keep is
    refused at once. `arrays` are the transformer's `lengths` and `only`."""
    record = record if record is None or isinstance(record, str) else list(record)
    taped = bool(cost or gradients or record is None)
    options = {name: Tensor.of(array) for name, array in arrays.items()}
    engine = engine_for(model, ids.size, engine)
    if active_tape.get() or is_own(model, trusting=False):  # own code must not run twice
        return trace(model, ids, cost, record, edit, gradients, **options)
    watch = _rehearsed(
        model, ids, Watch("*" if record is None else record, edit), cost, taped, options
    )
    if taped or engine == "numpy":
        return trace(model, ids, cost, record, edit, gradients, **options)

    shared = shared_parameters(model, watch)

    def run(given: dict[str, Tensor]) -> dict[str, Tensor]:
        with Watch(watch.record, edit).on() as now:
            run_watched(model, given.pop("@ids"), **given)
        return {name: value for name, value in now.values.items() if name not in shared}

    results = engines.program(run, engine, steady=True)({"@ids": ids, **arrays})
    tape = Tape()
    watch.values = {
        name: Tensor.of(tape.use(shared[name]).first if name in shared else results[name])
        for name in watch.values
    }
    (seen := Trace(watch, tape)).secure()
    return seen


def _rehearsed(
    model: Transformer,
    ids: Array,
    watch: Watch,
    cost: Cost | None,
    taped: bool,
    options: dict[str, Tensor],
) -> Watch:
    with using(active_tape, rehearsal := Sketch({}, False, None)), watch.on():
        run_watched(model, model.accept(ids), **options)
    if cost:
        watch.axes["cost"] = ()
    watch.check()
    made = [
        _bytes(node) for node in rehearsal.nodes if node.primitive and not node.primitive.is_view
    ]
    parameters = model.named_arrays()
    kept = [_bytes(x.node) for name, x in watch.values.items() if name not in parameters]
    cure = "Record fewer names, without gradients, or use a shorter text."
    require_memory(sum(made if taped else kept) + 3 * max(made), "This recording", cure)
    return watch


def _bytes(node: Node) -> int:
    return math.prod(node.shape) * node.dtype.itemsize


def score_batch(model: Transformer, texts: Sequence[Any], engine: str | None = None) -> list[Array]:
    """For each text, log P of every token after the first. All go through the model together."""
    require_causal(model, "say how likely a text is")
    ids, lengths = padded(model, texts)
    if ids.shape[1] < 2:
        raise GlassnetError("A text needs at least two tokens to be scored.")
    shape = model.architecture
    each = 12 * ids.shape[1] * max(shape.vocabulary, shape.heads * ids.shape[1])
    require_memory(each, "Scoring this text", "Use a shorter one.")
    size = max(1, 2**29 // each)
    program = engines.program(
        lambda given: {"scores": log_probability(model(given["ids"]), given["next"])},
        engine_for(model, ids.size, engine),
        steady=True,
    )
    batches = [ids[start : start + size] for start in range(0, len(ids), size)]
    scores = np.concatenate(
        [program({"ids": b[:, :-1].copy(), "next": b[:, 1:].copy()})["scores"] for b in batches]
    )
    return [row[: length - 1] for row, length in zip(scores, lengths, strict=True)]
