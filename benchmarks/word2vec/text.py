"""The words of a folder of text files, as the sentences that every contender trains on."""

import re
import sys
from pathlib import Path

Sentences = list[list[str]]

# Long, as gensim pays Python's overhead for each sentence. It would cut one of over 10,000 words.
SENTENCE_WORDS = 1000
_WORD = re.compile(r"[^\W\d_]+")


def read_sentences(folder: Path) -> Sentences:
    """The lower-cased runs of letters in each .txt file, cut into sentences of equal length."""
    sentences = []
    for file in sorted(folder.glob("*.txt")):
        words = list(map(sys.intern, _WORD.findall(file.read_text(encoding="utf-8").lower())))
        starts = range(0, len(words), SENTENCE_WORDS)
        sentences += [words[start : start + SENTENCE_WORDS] for start in starts]
    if not sentences:
        raise ValueError(f"{folder} is not a folder with words in .txt files")
    return sentences
