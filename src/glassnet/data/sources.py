"""One way in for every kind of data."""

import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from glassnet.data.dataset import Dataset, Examples, held_out
from glassnet.data.idx import MNIST_FOLDER, holds_idx, load_idx_folder
from glassnet.data.toys import TOYS, toy_data
from glassnet.errors import GlassnetError, needed_for, unknown

if TYPE_CHECKING:
    from glassnet.data.tables.reading import Table

BUILT_IN = ["mnist", *TOYS]
TABLE_OPTIONS = ("target", "task", "ignore", "header", "decimal")
SEEN_BEFORE = "The model was trained on this very data, so only the part kept back then is used."


def load_data(source: Any = "mnist", *, seed: int = 0, **options: Any) -> Dataset:
    """Data to train and test on, from any of these:

    - "mnist", "xor", "circles", "moons" or "spirals" (the last three take `points` and `noise`)
    - a table file, a data frame, or (inputs, targets), with `target`, `task`, `ignore`, `header`, `decimal`
    - a folder of IDX files, or one with a subfolder of pictures for each class (with `raw`)

    Data that has no test part gets a random fifth, chosen by `seed`.

    >>> x, y = load_data("mnist").test[0]
    >>> x.shape, int(y)
    ((784,), 7)
    """
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, str) and source in BUILT_IN:
        _only(options, ("points", "noise") if source in TOYS else (), source)
        if source in TOYS:
            return toy_data(source, seed=seed, **options)
        data = load_idx_folder(MNIST_FOLDER, "mnist")
        data.about |= {"strokes": True, "built_in": {}}
        return data
    if is_path(source) and (folder := existing(source)).is_dir():
        _only(options, ("raw",), "a folder")
        data = load_folder(folder, None, options.get("raw", False))
        if not data.test:
            data.about["folder"] = {"checksum": _listing(folder), "seed": seed}
            data = _split(data.train, data.about, seed)
        return data

    from glassnet.data.tables.learning import learn_table

    _only(options, TABLE_OPTIONS, "a table")
    table = as_table(source, options.pop("header", None), options.pop("decimal", None))
    return learn_table(
        table, Path(source).name if is_path(source) else "your data", seed=seed, **options
    )


def as_dataset(source: Any, settings: dict[str, Any]) -> Dataset:
    """Load it, if it is not one yet. The options for loading are taken out of `settings`."""
    options = {name: settings.pop(name, None) for name in (*TABLE_OPTIONS, "raw")}
    if isinstance(source, Dataset):
        return source
    return load_data(source, seed=settings.get("seed") or 0, **options)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def existing(source: Any) -> Path:
    if not (path := Path(source).expanduser()).exists():
        raise GlassnetError(f"{unknown('file, folder or data set', str(source), BUILT_IN)}")
    return path


def _listing(folder: Path) -> int:
    """A number that changes when a file is added, removed or replaced."""
    files = [x for x in folder.rglob("*") if x.is_file() and not x.name.startswith(".")]
    entries = sorted((x.relative_to(folder).as_posix(), x.stat().st_size) for x in files)
    return zlib.crc32(ascii(entries).encode())


def _split(examples: Examples, about: dict[str, Any], seed: int) -> Dataset:
    labels = examples.targets if "classes" in about else np.zeros(len(examples), int)
    is_test = held_out(labels, seed)
    return Dataset(examples.take(~is_test), examples.take(is_test), about)


def _only(options: dict[str, Any], allowed: tuple[str, ...], what: str) -> None:
    for name in options.keys() - allowed:
        raise GlassnetError(f"`{name}` does not apply to {what}.")


def load_folder(folder: Path, known: dict[str, Any] | None, raw: bool = False) -> Dataset:
    """`known` is the `about` of a model that the pictures must suit."""
    from glassnet.data.images import looks_like_strokes, read_class_folders

    name = folder.resolve().name
    if holds_idx(folder):
        data = load_idx_folder(folder, name)
        data.about["strokes"] = looks_like_strokes(data.train, data.about["image"])
        return data
    if known is not None and "image" not in known:
        raise GlassnetError("This model was not trained on pictures.")
    is_split = (folder / "train").is_dir() and (folder / "test").is_dir()
    train, about = read_class_folders(folder / "train" if is_split else folder, known, raw)
    test: Examples | None = None
    if is_split:
        test, more = read_class_folders(folder / "test", about, raw)
        about["notes"] += more["notes"]
    about.pop("built_in", None)
    return Dataset(train, test, about | {"name": name})


def as_table(source: Any, header: bool | None = None, decimal: str | None = None) -> "Table":
    """From a file, a data frame, a dictionary of columns, rows, or a pair (inputs, targets)."""
    with needed_for("Reading tables"):
        import pandas as pd

    from glassnet.data.tables.reading import Table, read_table, with_column

    if is_path(source):
        return read_table(Path(source).expanduser(), header, decimal)
    if isinstance(source, tuple) and len(source) == 2:
        table, targets = as_table(source[0]), np.asarray(source[1])
        table.target = str(getattr(source[1], "name", None) or "target")
        if targets.size != len(table.frame):
            raise GlassnetError(
                f"There are {len(table.frame):,} rows of inputs but {targets.size:,} targets; give one for each."
            )
        table.frame = with_column(table.frame, table.target, targets.ravel())
        return table
    if isinstance(source, pd.Series) and not pd.api.types.is_numeric_dtype(source.index):
        source = source.to_dict()  # one row
    if hasattr(source, "to_dict") and not isinstance(source, pd.DataFrame | pd.Series):
        # Another library's data frame
        source = {name: list(source[name]) for name in source.columns}
    if isinstance(source, dict) and not any(map(np.ndim, source.values())):
        source = [source]
    if isinstance(source, np.ndarray) and source.ndim > 2:
        source = source.reshape(len(source), -1)
    try:
        frame = pd.DataFrame(source).reset_index(drop=True)
    except (ValueError, TypeError) as error:
        raise GlassnetError(f"This cannot be read as a table: {error}") from None
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    names = [str(name) if has_header else f"column {name + 1}" for name in frame.columns]
    if len(set(names)) < len(names) or frame.empty:
        raise GlassnetError("The table is empty, or two of its columns have the same name.")
    return Table(frame.set_axis(names, axis=1), has_header)


def table_like(source: Any, about: dict[str, Any], options: dict[str, Any]) -> "Table":
    """A table for a trained model, which knows its own header even if that looks like data."""
    if _looks_scaled(source[0] if isinstance(source, tuple) and source else source, about):
        raise GlassnetError(
            "These numbers look scaled already, and the model scales raw rows itself. Pass a data "
            "set's rows without np.array around them, or raw rows as a data frame or a list."
        )
    table = as_table(source, options.get("header"), options.get("decimal"))
    if is_path(source) and not table.has_header and options.get("header") is None:
        first = [str(cell).removesuffix(".0") for cell in table.frame.iloc[0]]
        if first == about.get("table", {}).get("names"):
            return as_table(source, True, options.get("decimal"))
    return table


def _looks_scaled(rows: Any, about: dict[str, Any]) -> bool:
    """Like a copy of a data set's rows: float32, and far nearer to 0 than to the columns' means."""
    columns = about.get("table", {}).get("columns", [])
    scales = [(column["mean"], column["spread"]) for column in columns if "spread" in column]
    is_copy = isinstance(rows, np.ndarray) and rows.dtype == np.float32 and rows.size > 0
    if not is_copy or rows.shape[-1:] != (len(scales),):
        return False
    means, spreads = np.transpose(scales)
    as_raw, as_scaled = np.square((rows - means) / spreads), np.square(rows, dtype=float)
    return bool(as_raw.mean() > 4 * max(1, as_scaled.mean()))


def load_like(source: Any, about: dict[str, Any], **options: Any) -> Dataset:
    """Data to test a trained model on, encoded in the way that its `about` records."""
    options = {name: value for name, value in options.items() if value is not None}
    _only(options, ("header", "decimal", "raw"), "a trained model's data; use gn.load_data")
    if isinstance(source, str) and source in BUILT_IN:
        return load_data(
            source, **(about.get("built_in", {}) if source == about.get("name") else {})
        )
    if is_path(source) and (folder := existing(source)).is_dir():
        data = load_folder(folder, about, options.get("raw", False))
        if data.test or "folder" not in about or _listing(folder) != about["folder"]["checksum"]:
            data.about.pop("folder", None)
            return data
        return _split(data.train, data.about | {"notes": [SEEN_BEFORE]}, about["folder"]["seed"])

    from glassnet.data.tables import encoding, learning

    table = table_like(source, about, options)
    about = about if "table" in about else learning.as_pixel_table(table, about)
    examples, notes = encoding.encode_examples(
        encoding.aligned(table, about, with_target=True), about
    )
    if encoding.checksum(examples) != about["table"].get("checksum"):
        # If the model learns from these rows, its first table's test part may be among them.
        layout = {key: value for key, value in about["table"].items() if key != "checksum"}
        return Dataset(examples, examples, about | {"table": layout, "notes": table.notes + notes})
    return _split(examples, about | {"notes": [SEEN_BEFORE]}, about["table"]["seed"])
