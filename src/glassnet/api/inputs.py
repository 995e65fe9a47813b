"""Bringing files, data frames and arrays into the form that a model learnt from."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.core.arrays import finite_numbers, numbers
from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.data.dataset import Dataset, Examples
from glassnet.data.sources import is_path, load_data, load_like, table_like
from glassnet.encoded import Encoded, encoded
from glassnet.errors import GlassnetError, look_up
from glassnet.explanations.fitted import Fitted

About = dict[str, Any]
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".xlsx", ".xlsm"}


def about_of(model: object) -> About:
    """What a model's numbers mean. Anything but a model is refused."""
    if isinstance(model, type):
        raise GlassnetError("Make the model first, as in gn.Network([784, 16, 10]).")
    if isinstance(model, Fitted):
        raise GlassnetError("That is the whole result of gn.fit. Pass its `.model`.")
    if not isinstance(model, Module):
        raise GlassnetError(
            f"The model comes first, and then the data; got a {type(model).__name__}."
        )
    return getattr(model, "about", {})


def refuse_stray(function: str, stray: tuple[Any, ...]) -> None:
    if stray:
        raise GlassnetError(
            f"Give inputs and targets as one pair, and settings by name: gn.{function}(model, (inputs, targets))."
        )


def data_for(model: Module, data: Any = None, **options: Any) -> Any:
    """Examples with their targets. By default, the built-in set that the model was trained on."""
    about = about_of(model)
    if data is None and "built_in" not in about:
        raise GlassnetError("Say which data to use: this model was not trained on a built-in set.")
    if isinstance(data, Examples):
        return _matched_examples(data, about)
    if isinstance(data, Dataset):
        return _matched(data, about)
    if isinstance(data, tuple | list) and len(data) == 2 and not isinstance(data[1], dict):
        inputs, targets = _joined(data[0]), data[1]
        pixels = _as_pixels(inputs, about)
        if isinstance(inputs, Encoded):
            rows = inputs if pixels is None else encoded(pixels, inputs.about)
            return _matched_examples(Examples(rows, np.asarray(targets)), about)
        if pixels is not None:
            return pixels, class_places(targets, about)
        if "table" not in about:
            return _in_known_order(inputs, about), targets
        data = inputs, targets
    if not about:  # it has learnt nothing yet, so there is nothing to match
        return load_data(data, **options)
    return _matched(load_like(about["name"] if data is None else data, about, **options), about)


def _matched(data: Dataset, about: About) -> Dataset:
    """A data set has its own scaling and its own numbering of the classes, and so has the model."""
    _require_same_scaling(data.about, about)
    known, theirs = about.get("classes", []), data.classes or []
    if not theirs or theirs == known or not set(theirs) <= set(known):
        return data
    places = np.array([known.index(name) for name in theirs], np.int32)

    def renumbered(part: Examples) -> Examples:
        return Examples(part.stored, places[part.targets], part.full_scale)

    test = renumbered(data.test) if data.test else None
    return Dataset(renumbered(data.train), test, data.about | {"classes": known})


def _matched_examples(examples: Examples, about: About) -> Examples:
    theirs = getattr(examples.stored, "about", None)
    return _matched(Dataset(examples, None, theirs), about).train if theirs else examples


def _joined(rows: Any) -> Any:
    """A list of a data set's rows is still that data set's."""
    is_list = isinstance(rows, list) and rows and isinstance(rows[0], Encoded)
    return np.stack(rows) if is_list else rows


def _require_same_scaling(theirs: About, ours: About) -> None:
    def scaling(about: About) -> tuple[Any, ...]:
        table = about.get("table", {})
        return table.get("columns"), table.get("target"), about.get("target_scale")

    if "inputs" in ours and scaling(theirs) != scaling(ours):
        raise GlassnetError(
            "This data set is scaled differently from the model's. Pass the file or data frame itself."
        )


def class_places(labels: Any, about: About) -> Any:
    """Which output stands for each label. The class called 5 need not be number 5."""
    places = {name: place for place, name in enumerate(about.get("classes", []))}
    array = np.asarray(labels)
    in_order = list(places) == [str(place) for place in places.values()]
    are_names = array.dtype.kind in "UO"
    if array.ndim > 1 or (not are_names and (in_order or not places)):
        return labels
    kinds, which = np.unique(array, return_inverse=True)
    names = [str(kind).removesuffix(".0") for kind in kinds.tolist()]
    return np.array([look_up("class", name, places) for name in names])[which].reshape(array.shape)


def _as_pixels(source: Any, about: About) -> Array | None:
    """One row from 0 to 1 for each picture, if these are pictures. Whole numbers run to 255."""
    is_frame = hasattr(source, "columns")
    by_name = is_frame and "table" in about
    is_array = is_frame or isinstance(source, np.ndarray | list)
    if "image" not in about or by_name or not is_array or _are_records(source):
        return None
    shape, size = about["image"], math.prod(about["image"])
    if is_frame and len(source.columns) != size:
        return None
    array = finite_numbers("input", source, np.float32)
    if not array.size or (list(array.shape[-len(shape) :]) != shape and array.shape[-1] != size):
        return None
    rows = array.reshape(-1, size)
    return rows / np.float32(255) if rows.max() > 1 and (rows == np.rint(rows)).all() else rows


def _are_records(source: Any) -> bool:
    return isinstance(source, list) and bool(source) and isinstance(source[0], dict)


def _in_known_order(frame: Any, about: About) -> Any:
    """A network that was trained straight on a data frame knows its columns by name."""
    names = {
        name.casefold(): name for name in getattr(frame, "columns", ()) if isinstance(name, str)
    }
    known = about.get("columns", [])
    if not known or not names or "column 1" in names:
        return frame
    if lacking := [name for name in known if name.casefold() not in names]:
        raise GlassnetError(f"The model needs the columns {', '.join(lacking)}.")
    return frame[[name if name in frame else names[name.casefold()] for name in known]]


def read_inputs(
    model: Module, source: Any, raw: bool = False, **options: Any
) -> tuple[Examples, Any]:
    """The model's inputs for a picture, a table or an array, and the table if it was one."""
    about = about_of(model)
    if isinstance(source := _joined(source), Encoded):
        _require_same_scaling(source.about or about, about)
    rows = _from_picture(source, about, raw)
    if rows is None:
        rows = _as_pixels(source, about)
    if rows is None and isinstance(source, Encoded):
        rows = np.atleast_2d(source)
    has_names = hasattr(source, "keys") or hasattr(source, "columns") or _are_records(source)
    if rows is None and not ("table" in about or is_path(source) or has_names):
        values = numbers("input", source)
        are_ids = values.dtype.kind in "iu" and model.takes_ids
        rows = _as_rows(
            values if are_ids else finite_numbers("input", values, model.dtype),
            example_shape(model),
        )
    if rows is None:
        return _from_table(source, about, options)
    return Examples(rows, np.zeros(len(rows))), None


def example_shape(model: Module) -> tuple[int, ...] | None:
    """As it was in training, or else as the first weights suggest."""
    if "example" in model.about:
        return tuple(model.about["example"])
    first = next(iter(model.parameters().values()), np.zeros(()))
    return first.shape[-1:] or None


def _as_rows(values: Any, example: tuple[int, ...] | None) -> Any:
    """A flat list is one example, unless an example is just one number."""
    if example is not None and len(example) != 1:
        return values[None] if values.ndim == len(example) else values
    if values.ndim > 1:
        return values
    return np.reshape(values, (-1, 1) if example == (1,) else (1, -1))


def _from_picture(source: Any, about: About, raw: bool) -> Array | None:
    if not (hasattr(source, "getpixel") or hasattr(source, "read") or is_path(source)):
        return None
    from glassnet.data import images

    if hasattr(source, "getpixel"):  # a Pillow image
        source.save(source := io.BytesIO(), "PNG")
    if is_path(source):
        path = Path(source).expanduser()
        if path.is_dir():
            raise GlassnetError(f"The folder {source} holds no pictures.")
        if path.suffix.lower() in images.SUFFIXES and "image" not in about:
            raise GlassnetError(
                f"{source} is a picture, but this model was not trained on pictures."
            )
        if "image" not in about or path.suffix.lower() in TABLE_SUFFIXES:
            return None
        picture = images.open_picture(path)
    elif "image" in about and hasattr(source, "read"):
        picture = images.open_picture(source, "The file")
    else:
        return None
    return images.as_input(picture, about, raw).reshape(1, -1)


def _from_table(source: Any, about: About, options: dict[str, Any]) -> tuple[Examples, Any]:
    from glassnet.data.tables import encoding, learning

    is_list = isinstance(source, list | np.ndarray) and len(source)
    if is_list and np.ndim(source[0]) == 0 and not isinstance(source[0], dict):
        cells = np.array(source, getattr(source, "dtype", object))
        rows = _as_rows(cells, (len(about["table"]["columns"]),))
        source = rows.tolist() if rows.dtype == object else rows
    table = table_like(source, about, options)
    if "table" in about:
        known = about
    elif "image" in about:
        known = learning.as_pixel_table(table, about)
    else:
        known = learning.as_number_table(list(_in_known_order(table.frame, about).columns))
    examples, notes = encoding.encode_inputs(encoding.aligned(table, known), known)
    table.notes += notes
    return examples, table
