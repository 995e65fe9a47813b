"""Reading and writing safetensors files."""

import json
import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glassnet.core.arrays import aligned_zeros
from glassnet.core.tape import Array, DType
from glassnet.errors import GlassnetError, needed_for
from glassnet.files import PathLike, atomic_write

TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "i1",
    "U64": "<u8",
    "U32": "<u4",
    "U16": "<u2",
    "U8": "u1",
    "BOOL": "?",
}


def _dtype(code: str) -> DType | None:
    if code == "BF16":
        with needed_for("Reading bfloat16"):
            import ml_dtypes

        bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(TYPES[code]) if code in TYPES else None


@dataclass
class Stored:
    """A tensor in a file."""

    path: Path
    start: int
    mapped: Array

    def array(self, mapped: bool = True) -> Array:
        """Mapped, so that it is read from disk only when used; changes never reach the file.

        NumPy is ten times slower on numbers at odd addresses, so such a tensor is read in instead.
        """
        if mapped and self.start % self.mapped.itemsize == 0:
            return self.mapped
        array = aligned_zeros(self.mapped.shape, self.mapped.dtype)
        with self.path.open("rb") as file:
            file.seek(self.start)
            file.readinto(array.reshape(-1).view(np.uint8).data)
        return array


def open_tensors(path: Path) -> tuple[dict[str, Stored], dict[str, str]]:
    """A file's tensors and its metadata."""
    with needed_for("Loading"):
        import safetensors

    if not path.is_file():
        raise GlassnetError(f"There is no file {path}.")
    try:
        with safetensors.safe_open(path, "np") as checked:  # it checks every offset and size
            metadata = checked.metadata() or {}
    except safetensors.SafetensorError as error:
        raise GlassnetError(
            f"{path} is cut short, damaged or not a safetensors file ({error})."
        ) from None
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if (dtype := _dtype(entry["dtype"])) is None:
            raise GlassnetError(
                f"{path} stores {name} as {entry['dtype']}, which is not supported."
            )
        start, stop = (8 + length + offset for offset in entry["data_offsets"])
        tensors[name] = Stored(path, start, data[start:stop].view(dtype).reshape(entry["shape"]))
    return tensors, metadata


def write_tensors(path: PathLike, tensors: dict[str, Array], metadata: dict[str, str]) -> None:
    with needed_for("Saving"):
        import safetensors
        from safetensors.numpy import save_file

    with atomic_write(path) as draft:
        try:
            save_file(
                {name: np.asarray(x, order="C") for name, x in tensors.items()}, draft, metadata
            )
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
