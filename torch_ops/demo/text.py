"""Turn text files into token ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import Tensor

MAX_VOCABULARY = 8192
RARE_WORD_ID = 0
_WORD_OR_MARK = re.compile(r"\w+|[^\w\s]")


class TextError(Exception):
    """Text that cannot be trained on. The message is one line that names the file and the cause."""


@dataclass(frozen=True)
class Corpus:
    source: str
    ids: Tensor
    vocabulary_size: int


def load_corpus(paths: Sequence[Path], min_tokens: int) -> Corpus:
    """Read files and folders of .txt files or, given none, Python's language reference."""
    source = ", ".join(map(str, paths)) or "Python's language reference"
    try:
        texts = [_read(file) for path in paths for file in _files_at(path)] or list(topics.values())
    except OSError as error:
        raise TextError(f"{error.filename or source}: {error.strerror}") from error

    # Without NFC, an accent stored apart from its letter would split the word.
    tokens = _WORD_OR_MARK.findall(unicodedata.normalize("NFC", "\n".join(texts)).lower())
    if len(tokens) < min_tokens:
        raise TextError(
            f"{source}: too short: training needs {min_tokens} words and punctuation marks, "
            f"but found {len(tokens)}"
        )
    commonest = Counter(tokens).most_common(MAX_VOCABULARY - 1)
    id_of = {token: rank for rank, (token, _) in enumerate(commonest, start=RARE_WORD_ID + 1)}
    ids = torch.tensor([id_of.get(token, RARE_WORD_ID) for token in tokens])
    return Corpus(source, ids, vocabulary_size=len(id_of) + 1)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".txt")
    if not files:
        raise TextError(f"{path}: is a directory with no .txt files")
    return files


def _read(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TextError(f"{file}: is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise TextError(f"{file}: is binary (it has NUL bytes), not UTF-8 text")
    if not text.strip():
        raise TextError(f"{file}: is empty")
    return text
