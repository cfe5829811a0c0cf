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

from torch_ops._text_files import TextError, TextFiles

MAX_VOCABULARY = 8192
RARE_WORD_ID = 0
_WORD_OR_MARK = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Corpus:
    source: str
    ids: Tensor
    vocabulary_size: int


def load_corpus(paths: Sequence[Path], min_tokens: int) -> Corpus:
    """Read files and folders of .txt files or, given none, Python's language reference."""
    source = ", ".join(map(str, paths)) or "Python's language reference"
    try:
        texts = [text for _, text in TextFiles(paths).read()] if paths else list(topics.values())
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
