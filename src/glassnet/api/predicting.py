"""Using a trained network on new files, pictures and rows."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.core.module import finite_numbers
from glassnet.data.dataset import Examples
from glassnet.data.sources import as_table, is_path
from glassnet.encoded import Encoded
from glassnet.errors import GlassnetError
from glassnet.explanations.prediction import Answers, Predictions, answer, no_predictions
from glassnet.models.network import Network

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".xlsx", ".xlsm"}


def read_inputs(
    model: Network, source: Any, raw: bool = False, **options: Any
) -> tuple[Examples, Any]:
    """The model's inputs for a picture file, a table or an array, and the table if it was one."""
    from glassnet.data import images

    about = model.about
    if isinstance(source, Encoded):
        return Examples(rows := np.atleast_2d(source), np.zeros(len(rows))), None
    if is_path(source) and Path(source).is_dir():
        raise GlassnetError(f"The folder {source} holds no pictures.")
    if hasattr(source, "getpixel"):  # a Pillow image
        source.save(source := io.BytesIO(), "PNG")
    shape = about.get("image")
    if isinstance(source, np.ndarray) and shape and list(source.shape[-len(shape) :]) == shape:
        full_scale = 255 if source.dtype == np.uint8 else 1
        source = source.reshape(-1, math.prod(shape)) / full_scale
    is_picture = is_path(source) and Path(source).suffix.lower() in images.SUFFIXES
    if is_picture and "image" not in about:
        raise GlassnetError(f"{source} is a picture, but this model was not trained on pictures.")
    if "image" in about and (
        hasattr(source, "read")
        or (is_path(source) and Path(source).suffix.lower() not in TABLE_SUFFIXES)
    ):
        picture = (
            images.open_picture(Path(source).expanduser())
            if is_path(source)
            else images.open_picture(source, "The file")
        )
        return Examples(images.as_input(picture, about, raw).reshape(1, -1), np.zeros(1)), None
    if "table" not in about and not is_path(source) and not hasattr(source, "columns"):
        rows = np.atleast_2d(finite_numbers("input", source, model.dtype))
        return Examples(rows, np.zeros(len(rows))), None

    from glassnet.data.tables import encoding, learning

    is_row = (
        isinstance(source, list | np.ndarray)
        and len(source)
        and np.ndim(source[0]) == 0
        and not isinstance(source[0], dict)
    )
    table = as_table(
        [list(source)] if is_row else source, options.get("header"), options.get("decimal")
    )
    if "table" not in about and "image" not in about:  # it was trained on plain numbers
        about = learning.as_number_table(table)
    about = about if "table" in about else learning.as_pixel_table(table, about)
    examples, notes = encoding.encode_inputs(encoding.aligned(table, about), about)
    table.notes += notes
    return examples, table


def predict(
    model: Network,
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

    if not isinstance(model, Network):
        raise GlassnetError("predict needs a Network, such as gn.fit(…).model.")
    result = no_predictions(model)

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
        result.notes += notes
    return result
