"""Opening pictures, and folders of them."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from glassnet.data.dataset import Array, Examples
from glassnet.encoded import encoded
from glassnet.errors import GlassnetError, needed_for

T = TypeVar("T")
SUFFIXES = set(
    ".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp .heic .heif .avif .pgm .ppm".split()
)
FORMATS = "PNG JPEG BMP GIF TIFF WEBP HEIF AVIF PPM".split()  # none runs another program
MAX_PIXELS = 120_000_000  # above a 108-megapixel phone photo
WORKING_SIDE = 640
SIDE = 28


def open_picture(source: Path | IO[bytes], name: str | None = None) -> Array:
    """(height, width, 3) from 0 to 1: upright, opaque, and at most 640 pixels on a side."""
    with needed_for("Reading pictures"):
        from PIL import Image, ImageOps
        from pillow_heif import register_heif_opener

    register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            file.draft("RGB", (WORKING_SIDE, WORKING_SIDE))
            picture = ImageOps.exif_transpose(file)
            if picture.mode[0] in "IF":  # more than 8 bits of grey
                deep = np.asarray(picture, np.float32)
                picture = Image.fromarray(
                    (deep * (255 / max(deep.max(), 1e-9))).clip(0, 255).astype(np.uint8)
                )
            picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
            picture.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BOX)
    except Image.DecompressionBombError:
        raise GlassnetError(
            f"{name or source} is too large: the limit is {MAX_PIXELS:,} pixels."
        ) from None
    except FileNotFoundError:
        raise GlassnetError(f"There is no file {source}.") from None
    except Exception:  # Pillow's decoders raise many kinds
        raise GlassnetError(f"{name or source} is damaged, or is not a picture.") from None
    return _opaque(np.asarray(picture, np.float32) / 255)


def _opaque(pixels: Array) -> Array:
    """Strokes on a transparent sheet get paper that they show up on. A sheet with a few
    transparent parts is filled up in its own colour."""
    if pixels.shape[-1] == 3:
        return pixels
    colour, alpha = pixels[..., :3], pixels[..., 3:]
    if not alpha.any():
        return np.ones_like(colour)
    seen = colour[alpha[..., 0] > alpha.max() / 2]
    usual = np.median(seen, axis=0)
    is_sheet = len(seen) > alpha.size / 3 and np.abs(seen - usual).max() > 0.25
    paper = usual if is_sheet else np.float32(usual.mean() < 0.6)
    opaque: Array = colour * alpha + paper * (1 - alpha)
    return opaque


def resized(values: Array, height: int, width: int) -> Array:
    """One channel at another size, averaged when shrinking and smooth when growing."""
    from PIL import Image

    method = Image.Resampling.BOX if width <= values.shape[1] else Image.Resampling.BICUBIC
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize((width, height), method))


def as_input(picture: Array, about: dict[str, Any], raw: bool = False) -> Array:
    """A picture as the network that `about` describes expects it. `raw` only shrinks it."""
    from glassnet.data.strokes import prepare_strokes

    height, width, *channels = about["image"]
    if about.get("strokes") and not raw:
        return prepare_strokes(picture)
    if channels:
        colours = [resized(picture[..., i], height, width) for i in range(3)]
        return np.stack(colours, axis=-1).clip(0, 1)
    return resized(picture.mean(-1), height, width).clip(0, 1)


def looks_like_strokes(images: Examples, shape: list[int]) -> bool:
    """Whether these are like MNIST: a little light ink on black, with nothing near the edge."""
    if shape != [SIDE, SIDE]:
        return False
    sample = images[:2000][0].reshape(-1, SIDE, SIDE)
    return bool(
        0.03 < sample.mean() < 0.2
        and sample[:, [0, -1]].mean() + sample[:, :, [0, -1]].mean() < 0.01
    )


def in_parallel(read: Callable[[Any], T], sources: list[Any]) -> list[T]:
    """Decoding and filtering leave Python's lock free, so threads help."""
    if len(sources) == 1:
        return [read(sources[0])]
    # Threads that silence warnings side by side could otherwise leave them silenced.
    with warnings.catch_warnings(), ThreadPoolExecutor(4) as pool:
        return list(pool.map(read, sources))


def pictures_in(folder: Path) -> list[Path]:
    found = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES]
    return [
        path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]


def read_class_folders(
    folder: Path, known: dict[str, Any] | None, raw: bool
) -> tuple[Examples, dict[str, Any]]:
    """One subfolder for each class. Classes named by single characters are taken as handwriting."""
    inner = [path for path in sorted(folder.iterdir()) if path.is_dir() and path.name[0] != "."]
    files = {
        path.name: found
        for path in inner
        if path.name != "__MACOSX" and (found := pictures_in(path))
    }
    if len(files) < (1 if known else 2):
        raise GlassnetError(
            f"{folder} needs a subfolder of pictures for each class (at least two), or IDX files."
        )
    strokes = not raw and all(len(name) == 1 for name in files)
    shape = [SIDE, SIDE] if strokes else [SIDE, SIDE, 3]
    about = dict(known or {"classes": list(files), "strokes": strokes, "image": shape})
    if strange := [name for name in files if name not in about["classes"]]:
        raise GlassnetError(
            f"The model has no class {strange[0]!r}. Its classes are: {', '.join(about['classes'])}."
        )

    def read(path: Path) -> Array | str:
        try:
            return np.asarray(as_input(open_picture(path, "it"), about, raw) * 255 + 0.5, np.uint8)
        except GlassnetError as error:
            return f"Skipped {path.relative_to(folder)}: {error}"

    labelled = [
        (about["classes"].index(name), path) for name, paths in files.items() for path in paths
    ]
    results = in_parallel(read, [path for _, path in labelled])
    good = [
        (label, x)
        for (label, _), x in zip(labelled, results, strict=True)
        if not isinstance(x, str)
    ]
    if not good:
        raise GlassnetError(f"None of the pictures in {folder} could be read. {results[0]}")
    images = np.stack([image for _, image in good])
    if not known and images.ndim == 4 and (images == images[..., :1]).all():
        images = images[..., 0]
        about["image"] = [SIDE, SIDE]
    how = "read as handwriting and centred" if about.get("strokes") and not raw else "shrunk"
    about["notes"] = [f"{len(good):,} pictures in {len(files)} classes, {how} to {SIDE}×{SIDE}."]
    about["notes"] += [x for x in results if isinstance(x, str)]
    labels = np.array([label for label, _ in good], np.int32)
    return Examples(encoded(images.reshape(len(good), -1), about), labels, 255), about
