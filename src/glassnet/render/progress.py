"""A progress bar for training, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from glassnet.training.trainer import Callback, Trainer

LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"


above_the_bar = tqdm.external_write_mode  # a `with` block in which printing leaves the bar whole


def someone_is_watching() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def counting(
    description: str, total: int, shown: bool | None = None, initial: int = 0
) -> Iterator[Any]:
    """A bar that goes away when it is done. By default only a terminal or a notebook gets one."""
    hidden = not (someone_is_watching() if shown is None else shown)
    with tqdm(
        desc=description,
        total=total,
        initial=initial,
        bar_format=LAYOUT,
        disable=hidden,
        leave=False,
    ) as bar:
        if hidden:
            yield bar
            return
        with logging_redirect_tqdm():
            yield bar


@contextmanager
def progress_bar(trainer: Trainer, shown: bool | None) -> Iterator[Callback]:
    with counting("Training", trainer.total_steps, shown, trainer.steps) as bar:

        def update(trainer: Trainer) -> None:
            history = trainer.history
            parts = [f"cost {trainer.recent_cost:.4f}"]
            if history.validation_accuracy:
                parts.append(f"validation accuracy {history.validation_accuracy[-1]:.2%}")
            elif history.validation_cost:
                parts.append(f"validation cost {history.validation_cost[-1]:.4f}")
            bar.set_postfix_str(", ".join(parts), refresh=False)
            bar.update(trainer.steps - bar.n)

        yield update
