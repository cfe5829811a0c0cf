"""Find and read the text files that the demo and word2vec train on."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

COMPRESSIONS: dict[str, Callable[..., IO[Any]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
DECOMPRESSION_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)
ARCHIVES = {".7z", ".lz4", ".rar", ".tar", ".tbz2", ".tgz", ".txz", ".zip", ".zst"}
DATA_FORMATS = {
    *(".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".xml"),
    *(".h5", ".hdf5", ".npy", ".npz", ".pickle", ".pkl", ".safetensors"),
}
# Compressed corpora have names like news.2020.en.gz, so it is the other files that are listed.
_NOT_CORPORA = {*ARCHIVES, *DATA_FORMATS, ".bin", ".vec", ".pt", ".pth", ".html", ".md", ".pdf"}


class TextError(Exception):
    """Text that cannot be trained on. The message is one line that names the file and the cause."""


class TextFiles:
    """The files at `paths`, with each folder replaced by the visible text files below it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files: list[Path] = []
        self.left_out: dict[Path, str] = {}  # with the reason
        self._named = set(paths)
        for path in paths:
            self.files += self._files_in(path) if path.is_dir() else [path]

    def read(self) -> Iterator[tuple[Path, str]]:
        for file in self.files:
            text = read_text(file)
            if text.strip():
                yield file, text
            elif file in self._named:
                raise TextError(f"{file}: is empty")
            else:
                self.left_out[file] = "empty"

    def _files_in(self, folder: Path) -> list[Path]:
        files = []
        for file in _visible_files(folder, seen=set()):
            if not _is_text_name(file):
                self.left_out[file] = "not named as text"
            elif compression_of(file) and _has_unpacked_copy(file):
                self.left_out[file] = "also there unpacked"
            else:
                files.append(file)
        if not files:
            raise TextError(f"{folder}: is a directory with no .txt files")
        return files


def compression_of(path: Path) -> Callable[..., IO[Any]] | None:
    """The `open` for the compression that the name says."""
    return COMPRESSIONS.get(path.suffix.lower())


def format_suffix(path: Path) -> str:
    """The suffix under any compression's, in lower case: .bin for v.BIN.gz."""
    return (Path(path.stem) if compression_of(path) else path).suffix.lower()


def read_text(file: Path) -> str:
    if format_suffix(file) in ARCHIVES:
        raise TextError(f"{file}: is a {format_suffix(file)} archive; unpack it first")
    try:
        text = _decode(file)
    except UnicodeDecodeError as error:
        cure = "save it as UTF-8"
        if error.object.startswith(b"\x1f\x8b"):
            cure = "it looks like gzip, so add .gz to its name"
        raise TextError(f"{file}: is not UTF-8 text; {cure}") from error
    if "\0" in text:
        raise TextError(f"{file}: is binary (it has NUL bytes), not UTF-8 text")
    return text


def _decode(file: Path) -> str:
    open_compressed = compression_of(file)
    if open_compressed is None:
        return file.read_text(encoding="utf-8-sig")
    with open_compressed(file, "rt", encoding="utf-8-sig") as stream:
        try:
            return str(stream.read())
        except DECOMPRESSION_ERRORS as error:
            raise TextError(f"{file}: is not a whole {file.suffix} file: {error}") from error


def _is_text_name(file: Path) -> bool:
    suffix = format_suffix(file)
    return suffix not in _NOT_CORPORA if compression_of(file) else suffix == ".txt"


def _has_unpacked_copy(file: Path) -> bool:
    unpacked = file.with_suffix("")
    return _is_text_name(unpacked) and unpacked.is_file()


def _visible_files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # A link may lead back up.
        return
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        # Hidden ones are editors' locks and checkpoints, or the metadata that macOS leaves.
        if not path.name.startswith("."):
            yield from _visible_files(path, seen) if path.is_dir() else [path]
