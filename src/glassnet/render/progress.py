"""Progress bars, on standard error or in a notebook's cell."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from glassnet.training.trainer import Callback, Trainer

LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"


above_the_bar = tqdm.external_write_mode  # a `with` block in which printing leaves the bar whole


class _NotebookLine:
    """A file for a bar to write to. A notebook would show standard error in red, and keep it."""

    def __init__(self) -> None:
        from IPython.display import display

        self._line = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        if shown := text.strip("\r\n"):
            self._line.update({"text/plain": shown.rstrip()}, raw=True)


@contextmanager
def counting(
    description: str, total: int, shown: bool | None = None, initial: int = 0
) -> Iterator[Any]:
    """A bar that goes away when it is done. By default only a terminal or a notebook gets one."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    if shown is None:
        shown = in_notebook or sys.stderr.isatty()
    bar = tqdm(
        desc=description,
        total=total,
        initial=initial,
        bar_format=LAYOUT,
        file=_NotebookLine() if shown and in_notebook else None,
        ascii=False if in_notebook else None,
        disable=not shown,
        leave=False,
    )
    with bar, logging_redirect_tqdm() if shown and not in_notebook else nullcontext():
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
