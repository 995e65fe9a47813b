"""Finding a word among a text's tokens."""

import re
import unicodedata

from glassnet.errors import GlassnetError, require_whole, unknown
from glassnet.language.tokens import Token, Tokenizer
from glassnet.models.transformer import Transformer


def tokenizer_of(model: Transformer) -> Tokenizer:
    if not model.tokenizer:
        raise GlassnetError(
            f"{model.about.get('name')} has no tokenizer.json, so it cannot read text."
        )
    tokenizer: Tokenizer = model.tokenizer
    return tokenizer


def find_word(
    text: str, tokens: list[Token], word: str | None, occurrence: int | None = None
) -> tuple[list[int], list[str]]:
    """The places of a word's tokens, and notes on how it was read. With no word, the last one."""
    marks = "".join({c for c in text if unicodedata.category(c)[0] == "M"})  # accents, vowel signs
    words = re.findall(rf"[\w{marks}]+", text) or text.split()
    if not words:
        raise GlassnetError("The text holds only spaces. Give at least one word.")
    if word is None:
        word = words[-1]
        occurrence = occurrence or len(_matches(word, text))
    matches = _matches(word.strip(), text) if word.strip() else []
    notes = []
    if not matches:
        markers = [i for i, token in enumerate(tokens) if token.text == word]  # such as [CLS]
        if markers:
            return markers[:1], []
        raise unknown("word in the text", word, dict.fromkeys(words))
    if occurrence is None and len(matches) > 1:
        notes.append(
            f"{word!r} occurs {len(matches)} times. This is the first; `occurrence` picks another."
        )
    require_whole(
        f"The occurrence of {word!r}", 1 if occurrence is None else occurrence, 1, len(matches)
    )
    start, end = matches[(occurrence or 1) - 1].span()
    places = [i for i, token in enumerate(tokens) if token.start < end and token.end > start]
    if not places:
        raise GlassnetError(f"The tokenizer drops {word!r}, so it has no token to look at.")
    if len(places) > 1:
        pieces = " + ".join(repr(tokens[i].text) for i in places)
        notes.append(
            f"{word!r} is {len(places)} tokens: {pieces}. The last one stands for the word."
        )
    return places, notes


def _matches(word: str, text: str) -> list[re.Match[str]]:
    """Whole words if there are any; scripts without spaces have none, so then any match counts."""
    edges = [r"(?<!\w)" * word[0].isalnum(), r"(?!\w)" * word[-1].isalnum()]
    whole = list(re.finditer(re.escape(word).join(edges), text, re.IGNORECASE))
    return whole if whole or word.isascii() else list(re.finditer(re.escape(word), text))
