"""Reading text files."""

import logging
from pathlib import Path

from glassnet.errors import GlassnetError, needed_for
from glassnet.files import PathLike

SAMPLE_TEXT = Path(__file__).parent / "texts" / "moby-dick.txt"
MAX_BYTES = 2 * 10**9


def read_text(source: PathLike) -> str:
    """A file's text, with plain line ends: UTF-8, UTF-16 with its mark, or Western Windows."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise GlassnetError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise GlassnetError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    return decoded(path.read_bytes(), str(path))


def decoded(data: bytes, name: str) -> str:
    with needed_for("Reading text"):
        from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # we say ourselves what is wrong with a file
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else ""
    if not text or text.isspace():
        raise GlassnetError(f"{name} is empty.")
    if "\0" in text or text.startswith("%PDF"):
        raise GlassnetError(f"{name} is a binary file, not text. Save it as plain text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
