"""Text to tokens and back. The `tokenizers` library does the splitting; this makes it visible."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.errors import GlassnetError, needed_for

MAX_CHARACTERS = 1_000_000  # in one prompt; `encode_long` has no such limit
PIECE = 50_000  # characters of a long text that are tokenized at a time

# Byte-level BPE writes each byte as a printable character: itself, or else one from 256 onwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


def _library() -> Any:
    with needed_for("Splitting text into tokens"):
        import tokenizers

    return tokenizers


@dataclass
class Token:
    id: int
    text: str  # with its leading space; part of a character is shown as bytes, such as <F0 9F>
    start: int = 0  # where it stands in the text; a token that the model adds has no length
    end: int = 0


class Tokenizer:
    def __init__(self, inner: Any, settings: dict[str, Any]) -> None:
        inner.no_truncation()
        inner.no_padding()
        self.inner, self.settings = inner, settings
        self._byte_level = "ByteLevel" in repr(inner.decoder)
        # A vocabulary of characters has no token for "unknown": the library would drop them silently.
        self._only_known = isinstance(inner.decoder, _library().decoders.Fuse)

    @classmethod
    def from_file(cls, path: Path, settings: dict[str, Any]) -> Tokenizer:
        tokenizers = _library()
        try:
            return cls(tokenizers.Tokenizer.from_file(str(path)), settings)
        except Exception as error:  # the library raises nothing more particular
            raise GlassnetError(f"{path} is not a valid tokenizer: {error}.") from None

    @classmethod
    def from_json(cls, text: str, settings: dict[str, Any]) -> Tokenizer:
        return cls(_library().Tokenizer.from_str(text), settings)

    def to_json(self) -> str:
        return str(self.inner.to_str())

    def __len__(self) -> int:
        return int(self.inner.get_vocab_size())

    def __repr__(self) -> str:
        return "Tokenizer()"

    def _check(self, text: str) -> None:
        for character in set(text):
            broken = "\ud800" <= character <= "\udfff"
            if broken or (self._only_known and self.inner.token_to_id(character) is None):
                why = (
                    "is not valid Unicode"
                    if broken
                    else "never occurred in this model's training text"
                )
                raise GlassnetError(
                    f"The character {character!r} {why}, so there is no token for it."
                )

    def _encoding(self, text: str, special: bool) -> Any:
        if len(text) > MAX_CHARACTERS:
            raise GlassnetError(
                f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}."
            )
        self._check(text)
        encoding = self.inner.encode(text, add_special_tokens=special)
        if all(mark is None for mark in encoding.sequence_ids):
            raise GlassnetError("The text is empty. Give at least one word.")
        return encoding

    def encode(self, text: str, special: bool = True) -> list[int]:
        """With `special`, the model's own markers are added, such as BERT's [CLS] and [SEP]."""
        return list(self._encoding(text, special).ids)

    def tokens(self, text: str, special: bool = True) -> list[Token]:
        encoding = self._encoding(text, special)
        return [
            Token(i, self.label(i), *span)
            for i, span in zip(encoding.ids, encoding.offsets, strict=True)
        ]

    def encode_long(self, text: str, most: int | None = None) -> Array:
        """The ids of a text of any length, with no markers, in memory proportional to their number."""
        found: list[Array] = []
        pieces = _pieces(text)
        while (most is None or sum(map(len, found)) < most) and (
            batch := [piece for _, piece in zip(range(8), pieces, strict=False)]
        ):
            self._check("".join(batch))
            encodings = self.inner.encode_batch_fast(batch, add_special_tokens=False)
            found += [np.array(encoding.ids, np.int32) for encoding in encodings]
        return np.concatenate([np.zeros(0, np.int32), *found])[:most]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.inner.decode(list(ids), skip_special_tokens=False))

    def label(self, token: int) -> str:
        return self._readable(self.inner.id_to_token(token) or f"<unused {token}>")

    def _readable(self, piece: str) -> str:
        if not self._byte_level or not _BYTES.keys() >= set(piece):
            return piece if self._only_known else piece.replace("▁", " ")
        data = bytes(_BYTES[character] for character in piece)
        try:
            return data.decode()
        except UnicodeDecodeError:
            return f"<{data.hex(' ').upper()}>"

    @cached_property
    def mask_id(self) -> int | None:
        ids = [self.inner.token_to_id(mask) for mask in ("[MASK]", "<mask>")]
        return next((int(i) for i in ids if i is not None), None)

    @cached_property
    def _merge_ranks(self) -> dict[tuple[str, ...], int]:
        merges = json.loads(self.to_json())["model"].get("merges", [])
        return {
            tuple(m.split(" ") if isinstance(m, str) else m): rank for rank, m in enumerate(merges)
        }

    def merges(self, token: int) -> list[list[str]]:
        """How BPE built a token: its pieces after each merge, where the earliest learnt goes first."""
        pieces = list(self.inner.id_to_token(token) or "")
        ranks = self._merge_ranks
        stages = [pieces]
        while known := [
            (ranks[pair], i) for i, pair in enumerate(pairwise(pieces)) if pair in ranks
        ]:
            i = min(known)[1]
            stages.append(pieces := [*pieces[:i], pieces[i] + pieces[i + 1], *pieces[i + 2 :]])
        built = len(stages) > 1 and len(pieces) == 1
        return [[self._readable(piece) for piece in stage] for stage in stages] if built else []


def _pieces(text: str) -> Iterator[str]:
    """Cut between two words, where no tokenizer would have made a token across the cut."""
    start = 0
    between_words = re.compile(r"(?<=\w)(?= \w)")
    while start < len(text):
        cut = between_words.search(text, start + PIECE, start + 2 * PIECE)
        yield text[start : (start := cut.start() if cut else start + 2 * PIECE)]


class TextStream:
    """Turns ids into text as they come. A character that spans tokens is held until it is whole."""

    def __init__(self, tokenizer: Tokenizer, before: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._shown = list(before[-4:])  # spacing depends on these
        self._waiting: list[int] = []

    def add(self, token: int) -> str:
        self._waiting.append(token)
        unfinished = self._decode(self._waiting).endswith("\ufffd") and len(self._waiting) < 12
        return "" if unfinished else self.flush()

    def flush(self) -> str:
        text = self._decode(self._shown + self._waiting)[len(self._decode(self._shown)) :]
        self._shown = self._waiting or self._shown
        self._waiting = []
        return text


def learn_tokenizer(text: str, kind: str, size: int) -> Tokenizer:
    """One token for each character in the text, or `size` tokens learnt by byte-pair encoding."""
    tokenizers = _library()
    if kind == "characters":
        vocabulary = {character: i for i, character in enumerate(sorted(set(text)))}
        inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
        inner.decoder = tokenizers.decoders.Fuse()
    else:
        inner = tokenizers.Tokenizer(tokenizers.models.BPE())
        inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        inner.decoder = tokenizers.decoders.ByteLevel()
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=size, initial_alphabet=list(_BYTES), show_progress=False
        )
        inner.train_from_iterator(_pieces(text), trainer)
    # With any other class, transformers would rebuild the tokenizer and lose its spaces.
    return Tokenizer(
        inner, {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    )
