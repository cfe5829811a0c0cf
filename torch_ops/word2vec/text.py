"""Turn text files into sentences of words, a line each."""

import re
import unicodedata
from collections.abc import Iterator
from operator import itemgetter

from torch_ops._text_files import TextFiles
from torch_ops.word2vec.vector_file import is_text_of_vectors

# A mark or a joiner begins no word: those that emoji leave behind would become words.
_WORD = re.compile(r"\w[^\s']*(?:'\w[^\s']*)*")
_TOKEN = re.compile(r"[^\s\ufeff]+")  # Files that were joined have byte order marks inside.
_ZERO_WIDTH_SPACE = "\u200b"
# Invisible, but part of the spelling in Persian, Sinhala, Malayalam, Mongolian and others.
_JOINERS = "\u200c\u200d\u180e"


class _WordCharacters(dict[int, str]):
    """A table for `str.translate` that blanks all but words. `\\w` would split them at marks."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "'\u2019":
            self[code] = "'"
        elif category[0] in "LMN" or character in _JOINERS or character == "\n":
            self[code] = character
        elif category == "Cf" and character != _ZERO_WIDTH_SPACE:
            self[code] = ""  # Soft hyphens and the like are invisible, and end no word.
        else:
            self[code] = " "
        return self[code]


def read_sentences(texts: TextFiles, *, tokenized: bool) -> Iterator[Iterator[str]]:
    """Lower-cased words or, if `tokenized`, whatever stands between whitespace."""
    pattern = _TOKEN if tokenized else _WORD
    for file, text in texts.read():
        if is_text_of_vectors(text):  # An earlier run's output may lie among its inputs.
            texts.left_out[file] = "word vectors"
            continue
        if not tokenized:
            text = unicodedata.normalize("NFC", text).lower().translate(_WordCharacters())
        for line in text.split("\n"):
            yield map(itemgetter(0), pattern.finditer(line))
