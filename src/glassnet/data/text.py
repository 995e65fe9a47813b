"""Reading text files."""

import logging
from pathlib import Path

from glassnet.errors import GlassnetError
from glassnet.files import PathLike

SAMPLE_TEXT = Path(__file__).parent / "texts" / "moby-dick.txt"
MAX_BYTES = 2 * 10**9


def read_text(source: PathLike) -> str:
    """A file's text, with plain line ends: UTF-8, UTF-16 with its mark, or Western Windows."""
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # we say ourselves what is wrong with a file
    path = Path(source).expanduser()
    if not path.is_file():
        raise GlassnetError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise GlassnetError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text or text.startswith("%PDF"):
        raise GlassnetError(f"{path} is a binary file, not text. Save it as plain text in UTF-8.")
    if not text or text.isspace():
        raise GlassnetError(f"{path} is empty.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
