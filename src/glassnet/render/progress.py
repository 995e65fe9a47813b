"""Progress bars, on standard error or in a notebook's cell."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from glassnet.errors import is_installed, needed_for
from glassnet.training.trainer import Callback, Trainer

LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"


def above_the_bar() -> Any:
    """A `with` block in which printing leaves the bar whole."""
    from tqdm import tqdm

    return tqdm.external_write_mode()


class _NoBar:
    n = 0

    def update(self, _: int) -> None:
        pass

    def set_postfix_str(self, *_: Any, **__: Any) -> None:
        pass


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
        shown = (in_notebook or sys.stderr.isatty()) and is_installed("tqdm")
    if not shown:
        yield _NoBar()
        return
    with needed_for("A progress bar"):
        from tqdm import tqdm
        from tqdm.contrib.logging import logging_redirect_tqdm

    bar = tqdm(
        desc=description,
        total=total,
        initial=initial,
        bar_format=LAYOUT,
        file=_NotebookLine() if in_notebook else None,
        ascii=False if in_notebook else None,
        leave=False,
    )
    with bar, logging_redirect_tqdm() if not in_notebook else nullcontext():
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
