"""Write a file whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from torch_ops._text_files import compression_of


def check_writable(name: str | os.PathLike[str], *, overwrite: bool = True) -> None:
    """Raise the OSError that `open_whole` would, leaving nothing behind."""
    path = Path(name)
    # Path drops the slash of "folder/", and would make a file of that name.
    if path.is_dir() or os.path.basename(name) in ("", "."):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(name))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if not overwrite:
        _check_is_vacant(path)
    if not _is_stream(path):
        _folder_beside(path).cleanup()


@contextmanager
def open_whole(name: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """A file, compressed as its name says, that appears once the block ends without an error."""
    check_writable(name, overwrite=overwrite)
    path = Path(name)
    open_file = compression_of(path) or open
    if _is_stream(path):
        with open_file(path, "wb") as file:
            yield file
        return
    with _folder_beside(path) as folder:
        draft = Path(folder, path.name)  # gzip records the name.
        with open_file(draft, "wb") as file:
            yield file
        if not overwrite:
            _check_is_vacant(path)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())


def has_content(path: Path) -> bool:
    """Whether replacing it would lose anything. An empty file, as from mktemp, would not."""
    return path.is_file() and path.stat().st_size > 0


def _check_is_vacant(path: Path) -> None:
    if has_content(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _folder_beside(path: Path) -> "tempfile.TemporaryDirectory[str]":
    # A file in a temporary folder gets the usual permissions, which a temporary file does not.
    try:
        return tempfile.TemporaryDirectory(prefix=".word2vec-", dir=path.resolve().parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
