"""The feed for language models: windows of a text, where each token's target is the next token."""

import math
import zlib
from collections.abc import Iterator

import numpy as np

from glassnet.core.layout import gather
from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.models.transformer import Transformer
from glassnet.training.feeds import SHUFFLING, tried
from glassnet.training.recipe import Recipe

CHECKS = 10  # in a run; the stretch between two of them counts as an epoch
QUICK_CHECK_TOKENS, LAST_CHECK_TOKENS = 12_000, 500_000  # at most


class TextFeed:
    """The end of the text is kept for validation. A row is the place where a window starts."""

    score_name: str | None = None
    usual_cost: str | None = "cross-entropy"

    def __init__(self, model: Module, ids: Array, context: int, recipe: Recipe) -> None:
        assert recipe.steps
        self.ids, self.context, self.recipe = ids, context, recipe
        self._ids = Tensor.of(ids)
        share = 0.1 if recipe.validation is None else recipe.validation
        self.split = int(len(ids) * (1 - share))
        needed = int(np.ceil((context + 2) / (min(share, 1 - share) or 1)))
        if len(ids) < needed:
            raise GlassnetError(
                f"The text has {len(ids):,} tokens, but at least {needed:,} are needed for a context of "
                f"{context} with {share:.0%} kept for validation. Use more text or a smaller context."
            )
        self.first_outputs = (
            None if isinstance(model, Transformer) else tried(model, ids[None, :context])
        )
        self.steps_per_epoch = min(1000, max(10, math.ceil(recipe.steps / CHECKS)))
        self._epoch = -1
        self._starts = np.zeros(0, np.int32)

    def rows(self, step: int, most: int) -> Array:
        epoch, done = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.recipe.seed, SHUFFLING, epoch])
            shape = (self.steps_per_epoch, self.recipe.batch)
            self._starts = rng.integers(self.split - self.context, size=shape, dtype=np.int32)
            self._epoch = epoch
        return self._starts[done : done + most]

    def fetch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        places = rows[:, None] + np.arange(self.context)
        return gather(self._ids, places, axis=0), gather(self._ids, places + 1, axis=0)

    def validation_rows(self, last: bool) -> Iterator[Array]:
        """An even sample of back-to-back windows, never so many that checking outweighs learning."""
        batch = self.recipe.batch
        if last:
            most = min(LAST_CHECK_TOKENS // self.context, batch * (self.recipe.steps or 0))
        else:
            most = min(QUICK_CHECK_TOKENS // self.context, batch * self.steps_per_epoch // 2)
        starts = np.arange(self.split, len(self.ids) - self.context, self.context, dtype=np.int32)
        starts = starts[:: math.ceil(len(starts) / max(1, most)) or 1]
        return (starts[first : first + batch] for first in range(0, len(starts), batch))

    def score(self, outputs: Array, rows: Array) -> float:
        raise NotImplementedError("A language model is judged by its cost alone.")

    def fingerprint(self) -> int:
        return zlib.crc32(self.ids.data)
