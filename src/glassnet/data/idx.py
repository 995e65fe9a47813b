"""IDX files, the format of MNIST: a header that gives the shape, and then the bytes."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from glassnet.data.dataset import Array, Dataset, Examples
from glassnet.errors import GlassnetError

MNIST_FOLDER = Path(__file__).parent / "mnist"
MAX_BYTES = 2 * 10**9


def read_idx(path: Path) -> Array:
    """The array in an IDX file of unsigned bytes, which may be gzipped."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            magic = file.read(4)
            if len(magic) < 4 or magic[:3] != b"\0\0\x08" or not 1 <= magic[3] <= 4:
                raise GlassnetError(f"{path} is not an IDX file of bytes: its header is wrong.")
            shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
            size = math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise GlassnetError(
                    f"{path} claims {size:,} bytes; 1 to {MAX_BYTES:,} are allowed."
                )
            data = file.read(size + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise GlassnetError(f"Cannot read {path}: {error}.") from None
    if len(data) != size:
        raise GlassnetError(f"{path} is damaged: it does not hold the {size:,} bytes it promises.")
    return np.frombuffer(data, np.uint8).reshape(shape)


def _find(folder: Path, parts: tuple[str, ...], kind: str) -> Path | None:
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and kind in path.name]
    found = [path for path in files if "idx" in path.name and any(p in path.name for p in parts)]
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        names = " and ".join(path.name for path in found)
        raise GlassnetError(f"{folder} holds {names}. Keep one data set in a folder.")
    return found[0] if found else None


def holds_idx(folder: Path) -> bool:
    return any(_find(folder, parts, "images") for parts in (("train",), ("t10k", "test")))


def _examples(folder: Path, *parts: str) -> tuple[Examples, tuple[int, ...]] | None:
    image_file, label_file = (_find(folder, parts, kind) for kind in ("images", "labels"))
    if not image_file:
        return None
    if not label_file:
        raise GlassnetError(f"{folder} has {image_file.name} but no labels file to go with it.")
    images, labels = read_idx(image_file), read_idx(label_file)
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        raise GlassnetError(
            f"{image_file.name} has shape {images.shape} and {label_file.name} has {labels.shape}. "
            "Expected (images, height, width) and one label for each image."
        )
    return Examples(images.reshape(len(images), -1), labels.astype(np.int32), 255), images.shape[1:]


def load_idx_folder(folder: Path, name: str) -> Dataset:
    """Files named like MNIST's: train-images-idx3-ubyte, t10k-labels-idx1-ubyte.gz and so on."""
    train = _examples(folder, "train")
    test = _examples(folder, "t10k", "test")
    if not train:
        raise GlassnetError(f"{folder} has no training images, such as train-images-idx3-ubyte.")
    if test and test[1] != train[1]:
        raise GlassnetError(f"The training images are {train[1]}, but the test images {test[1]}.")
    count = 1 + max(int(part[0].targets.max()) for part in (train, test) if part)
    about = {"name": name, "classes": [str(n) for n in range(count)], "image": list(train[1])}
    return Dataset(train[0], test[0] if test else None, about)
