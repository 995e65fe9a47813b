"""Using a trained network on new files, pictures and rows."""

from pathlib import Path
from typing import Any

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.api.inputs import about_of, read_inputs
from glassnet.core.module import Module
from glassnet.data.sources import is_path
from glassnet.errors import GlassnetError
from glassnet.explanations.prediction import Answers, Predictions, answer
from glassnet.models.outputs import gives_probabilities
from glassnet.models.transformer import Transformer


def predict(
    model: Module,
    *sources: Any,
    raw: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
) -> Predictions:
    """Answers for picture files, folders of them, tables (files or data frames) or arrays.

    Pictures are prepared to look like the training ones, unless `raw`. Table columns may be in any
    order. A file that cannot be read gets an `error`, and the others still get their answers.
    """
    from glassnet.data.images import in_parallel, pictures_in

    about_of(model)
    if isinstance(model, Transformer):
        raise GlassnetError("For a language model, use gn.generate or gn.lm.explain.")
    result = Predictions(None, gives_probabilities(model))

    def read(source: Any) -> tuple[Answers, list[str]]:
        name = str(source) if is_path(source) else "input"
        try:
            examples, table = read_inputs(model, source, raw, header=header, decimal=decimal)
        except GlassnetError as error:
            if not is_path(source):
                raise
            return Answers(name, [None], error=str(error)), []
        answers = answer(model, examples, name, is_single=table is None and len(examples) == 1)
        answers.cells = table and table.as_typed
        return answers, table.notes if table else []

    inside = [pictures_in(Path(x)) if is_path(x) and Path(x).is_dir() else [] for x in sources]
    each = [item for x, found in zip(sources, inside, strict=True) for item in found or [x]]
    for answers, notes in in_parallel(read, each):
        result.sources.append(answers)
        result.classes = result.classes or answers.classes
        result.notes += notes
    return result
