"""Writing files so that a crash, a kill or a full disk never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glassnet.errors import GlassnetError, needed_for

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    """Where compiled kernels, and models that were handed out on a stick, are kept."""
    with needed_for("The cache folder"):
        import platformdirs

    return Path(os.environ.get("GLASSNET_CACHE") or platformdirs.user_cache_path("glassnet"))


def check_writable(path: PathLike) -> Path:
    """Find out before a long job, and not after it, that its result could not be saved."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise GlassnetError(f"{path} is a folder. Give the name of a file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise GlassnetError(f"Cannot write {path}: {folder} is not a folder that you can write to.")
    return path


@contextmanager
def atomic_write(path: PathLike, durable: bool = True) -> Iterator[Path]:
    """Write to the path that this yields. It takes the place of `path` only once it is whole."""
    path = check_writable(path).resolve()
    draft = path.with_name(f".{secrets.token_hex(4)}.unfinished")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        mode = (path if path.exists() else draft).stat().st_mode
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    except OSError as error:
        raise GlassnetError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
