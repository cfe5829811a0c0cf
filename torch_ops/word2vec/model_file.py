"""The saved model: a dict of tensors and plain values, for `torch.load(weights_only=True)`."""

import io
import os
import pickle
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from torch_ops._text_files import format_suffix
from torch_ops.word2vec.divergence import MAX_WEIGHT, largest_weight
from torch_ops.word2vec.keys import Key
from torch_ops.word2vec.output import open_whole
from torch_ops.word2vec.stored import FormatError, open_stored

FORMAT = "gpuops.word2vec"
# The tree is rebuilt from the counts, so a change to `huffman_paths` needs a new version too.
VERSION = 1
_ZIP_SIGNATURE = b"PK\3\4"


@dataclass(frozen=True)
class SavedModel:
    """The file has these entries, after "format" and "version"."""

    options: dict[str, Any]
    keys: list[Key]
    counts: Tensor
    w_in: Tensor
    w_out: Tensor  # in the order of `Targets`
    corpus_count: int
    corpus_total_words: int
    streams_used: int

    def __post_init__(self) -> None:
        words, width = len(self.keys), self.options["vector_size"]
        out_rows = words * (bool(self.options["negative"]) + bool(self.options["hs"]))
        for name, shape, dtype in (
            ("counts", [words], torch.int64),
            ("w_in", [words, width], torch.float32),
            ("w_out", [out_rows, width], torch.float32),
        ):
            tensor = getattr(self, name)
            if list(tensor.shape) != shape or tensor.dtype != dtype:
                raise FormatError(
                    f"the model's words and options need {name} to be {dtype} of shape {shape}, "
                    f"but it is {tensor.dtype} of shape {list(tensor.shape)}"
                )


def is_model_name(path: Path) -> bool:
    return format_suffix(path) in (".pt", ".pth")


def write_model(name: str | os.PathLike[str], model: SavedModel, *, overwrite: bool) -> None:
    if largest_weight([model.w_in, model.w_out]) > MAX_WEIGHT:
        raise ValueError("the vectors have diverged, so the model is not saved")
    entries = {"format": FORMAT, "version": VERSION}
    for key, value in vars(model).items():
        # A view would bring along all of its base.
        entries[key] = value.detach().to("cpu", copy=True) if isinstance(value, Tensor) else value
    content = io.BytesIO()  # On a full disk, torch.save would hide the OSError.
    torch.save(entries, content)
    with open_whole(name, overwrite=overwrite) as file:
        file.write(content.getbuffer())


def read_model(name: str | os.PathLike[str]) -> SavedModel:
    with open_stored(name) as file:
        signature = file.read(len(_ZIP_SIGNATURE))
        entries = _unpickle(signature + file.read()) if signature == _ZIP_SIGNATURE else None
        if not isinstance(entries, dict) or entries.get("format") != FORMAT:
            raise FormatError(
                "is not a model that this library's Word2Vec.save wrote. For word vectors, use "
                "KeyedVectors.load_word2vec_format"
            )
        if entries.get("version") != VERSION:
            raise FormatError(
                f"has version {entries.get('version')} of the format, but this release reads "
                f"version {VERSION}; upgrade gpuops"
            )
        try:
            return SavedModel(**{field.name: entries[field.name] for field in fields(SavedModel)})
        except KeyError as error:
            raise FormatError(f"is a model that lacks {error}") from error


def holds_model(path: Path) -> bool:
    try:
        read_model(path)
    except ValueError:
        return False
    return True


def _unpickle(content: bytes) -> object:
    try:
        return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        return None  # It holds objects, which no model of ours does.
    except (RuntimeError, ValueError) as error:
        raise FormatError("is damaged or cut short, or is not a saved model") from error
