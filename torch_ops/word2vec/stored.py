"""Open a stored file of vectors, or a model, by what it holds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from torch_ops._text_files import COMPRESSIONS, DECOMPRESSION_ERRORS

# The name cannot decide: release 0.1.0 wrote plain text under any, even v.vec.gz.
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ\0": ".xz"}


class FormatError(ValueError):
    """The content is not what its reader takes. `open_stored` adds the file's name."""


@contextmanager
def open_stored(name: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The decompressed bytes. Any fault in them becomes a ValueError that names the file."""
    with open(name, "rb") as raw:
        start = raw.peek()
        suffix = next((s for mark, s in _SIGNATURES.items() if start.startswith(mark)), None)
        try:
            with COMPRESSIONS[suffix](raw, "rb") if suffix else raw as file:
                yield file
        except FormatError as error:
            raise ValueError(f"{os.fspath(name)}: {error}") from error
        except DECOMPRESSION_ERRORS as error:
            raise ValueError(f"{os.fspath(name)}: cannot be read whole: {error}") from error
