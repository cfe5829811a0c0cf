"""Find and read the text files that the demo and word2vec train on."""

from collections.abc import Sequence
from pathlib import Path


class TextError(Exception):
    """Text that cannot be trained on. The message is one line that names the file and the cause."""


def list_files(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with each folder replaced by its visible .txt files."""
    return [file for path in paths for file in _files_at(path)]


def is_text_name(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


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
    # Hidden ones are editors' locks, or the metadata that macOS leaves beside a copy.
    named = (
        file for file in path.iterdir() if not file.name.startswith(".") and is_text_name(file)
    )
    files = sorted(file for file in named if not file.is_dir())
    if not files:
        raise TextError(f"{path}: is a directory with no .txt files")
    return files
