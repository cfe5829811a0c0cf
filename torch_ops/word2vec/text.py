"""Turn text files into sentences of words, a line each."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from torch_ops._text_files import read_text

_WORD = re.compile(r"[^\s']+(?:'[^\s']+)*")
_TOKEN = re.compile(r"[^\s\ufeff]+")  # Files that were joined have byte order marks inside.
_ZERO_WIDTH_SPACE = "\u200b"


class _WordCharacters(dict[int, str]):
    """A table for `str.translate` that blanks all but words. `\\w` would split them at marks."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "'\u2019":
            self[code] = "'"
        elif category[0] in "LMN" or character == "\n":
            self[code] = character
        elif category == "Cf" and character != _ZERO_WIDTH_SPACE:
            self[code] = ""  # Soft hyphens and the like are invisible, and end no word.
        else:
            self[code] = " "
        return self[code]


def read_sentences(files: Sequence[Path], *, tokenized: bool) -> Iterator[Iterator[str]]:
    """Lower-cased words or, if `tokenized`, whatever stands between whitespace."""
    pattern = _TOKEN if tokenized else _WORD
    for file in files:
        text = read_text(file)
        if not tokenized:
            text = unicodedata.normalize("NFC", text).lower().translate(_WordCharacters())
        for line in text.split("\n"):
            yield map(itemgetter(0), pattern.finditer(line))
