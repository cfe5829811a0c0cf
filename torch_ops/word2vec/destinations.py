"""What the command's --output may name, and what is written there."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from torch_ops._text_files import read_text
from torch_ops.word2vec.model import Word2Vec
from torch_ops.word2vec.model_file import holds_model, is_model_name
from torch_ops.word2vec.output import check_writable, has_content
from torch_ops.word2vec.vector_file import (
    check_vectors_name,
    holds_vectors,
    is_text_of_vectors,
    write_vectors,
)

STANDARD_OUTPUT = "-"


def check_destination(name: str, inputs: Sequence[Path], *, overwrite: bool) -> None:
    """Raise now whatever would keep the trained model from being written."""
    if name == STANDARD_OUTPUT:
        return
    check_writable(name)
    path = Path(name)
    if not is_model_name(path):
        check_vectors_name(path)
    if not has_content(path):
        return
    if any(path.samefile(file) for file in inputs) and not is_text_of_vectors(read_text(path)):
        raise ValueError(f"{name}: is also an input; choose another --output")
    # `--overwrite --output *.txt` would otherwise destroy the first text.
    if not (holds_vectors(path) or holds_model(path)):
        raise ValueError(
            f"{name}: exists and holds no word vectors; remove it or choose another --output"
        )
    if not overwrite:
        raise ValueError(f"{name}: exists; pass --overwrite to replace it")


def write_destination(name: str, model: Word2Vec, *, overwrite: bool) -> str:
    """Returns the name written, which is another if a file took `name` during training."""
    try:
        _write(name, model, overwrite)
    except FileExistsError:
        name = str(Path(name).with_name(f"{os.getpid()}-{Path(name).name}"))
        _write(name, model, overwrite)
    except OSError as error:  # A full disk's names no file.
        raise OSError(error.errno, error.strerror, name) from error
    return name


def _write(name: str, model: Word2Vec, overwrite: bool) -> None:
    if name == STANDARD_OUTPUT:
        write_vectors(sys.stdout.buffer, model.wv.index_to_key, model.wv.vectors, binary=False)
        sys.stdout.buffer.flush()
    elif is_model_name(Path(name)):
        model.save(name, overwrite=overwrite)
    else:
        model.wv.save_word2vec_format(name, overwrite=overwrite)
