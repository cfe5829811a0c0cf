"""Find and read the text files that the demo and word2vec train on."""

from collections.abc import Sequence
from pathlib import Path


class TextError(Exception):
    """Text that cannot be trained on. The message is one line that names the file and the cause."""


def list_files(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with each folder replaced by its .txt files."""
    return [file for path in paths for file in _files_at(path)]


def read_text(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TextError(f"{file}: is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise TextError(f"{file}: is binary (it has NUL bytes), not UTF-8 text")
    if not text.strip():
        raise TextError(f"{file}: is empty")
    return text


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".txt")
    if not files:
        raise TextError(f"{path}: is a directory with no .txt files")
    return files
