"""Write a file whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def check_writable(path: Path) -> None:
    """Raise the OSError that `open_whole` would, leaving nothing behind."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if not _is_stream(path):
        _folder_beside(path).cleanup()


@contextmanager
def open_whole(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of `path` once the block has ended without an error."""
    check_writable(path)
    if _is_stream(path):
        with path.open("w", encoding="utf-8") as file:
            yield file
        return
    with _folder_beside(path) as folder:
        draft = Path(folder, "draft")
        with draft.open("w", encoding="utf-8") as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _folder_beside(path: Path) -> "tempfile.TemporaryDirectory[str]":
    # A file in a temporary folder gets the usual permissions, which a temporary file does not.
    try:
        return tempfile.TemporaryDirectory(prefix=".word2vec-", dir=path.resolve().parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
