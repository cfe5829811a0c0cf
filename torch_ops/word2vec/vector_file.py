"""The word2vec formats.

Both begin with a line that gives the number of words and the width. Each word is followed by a
space, its numbers (as text, or as little-endian float32) and a newline, which binary may lack.
"""

import codecs
import itertools
import os
import re
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import torch
from torch import Tensor

from torch_ops._text_files import ARCHIVES, DATA_FORMATS, format_suffix
from torch_ops.word2vec.keys import Key
from torch_ops.word2vec.stored import FormatError, open_stored

ROWS_PER_WRITE = 1024
READ_BYTES = 1 << 20
LINES_TO_TELL_FORMAT = 8
_OTHER_FORMATS = {*ARCHIVES, *DATA_FORMATS, ".pt", ".pth", ".kv", ".model"}
_HEADER = re.compile(rb"\s*(\d+)\s+([1-9]\d*)\s*")
_LONGEST_HEADER = 64
_NOT_PRINTABLE = re.compile(rb"[^\t\n\r -~]")

Row = tuple[bytes, bytes]  # A word, and its numbers as float32.


def check_vectors_name(path: Path) -> None:
    if format_suffix(path) in _OTHER_FORMATS:
        raise ValueError(
            f"{path}: vectors are not written as {format_suffix(path)}; end the name in .vec or "
            ".txt for text or .bin for binary, and add .gz, .bz2 or .xz to compress"
        )


def write_vectors(file: IO[bytes], keys: Sequence[Key], vectors: Tensor, *, binary: bool) -> None:
    words = [str(key) for key in keys]
    for word in words:
        if word.split() != [word]:
            raise ValueError(
                f"the word2vec format cannot hold {word!r}: a word must be neither empty "
                "nor contain whitespace"
            )
    width = vectors.shape[1]
    packing = struct.Struct(f"<{width}f")
    line = b"%s" + b" %.9g" * width + b"\n"  # Nine digits identify a float32.
    file.write(b"%d %d\n" % (len(words), width))
    for start in range(0, len(words), ROWS_PER_WRITE):
        part = slice(start, start + ROWS_PER_WRITE)
        block = vectors[part].float()
        if not block.isfinite().all():
            word = words[start + int(block.isfinite().all(1).int().argmin())]
            raise ValueError(f"the vector of {word!r} is not finite, so nothing is saved")
        rows = zip(map(str.encode, words[part]), block.tolist(), strict=True)
        if binary:
            file.write(b"".join(b"%s %s\n" % (word, packing.pack(*row)) for word, row in rows))
        else:
            file.write(b"".join(line % (word, *row) for word, row in rows))


def read_vectors(
    name: str | os.PathLike[str],
    *,
    binary: bool | None = None,
    limit: int | None = None,
    no_header: bool = False,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
) -> tuple[list[str], Tensor]:
    words, numbers = list[str](), bytearray()
    with open_stored(name) as file:
        count, width, rows = _rows_without_header(file) if no_header else _rows(file, binary)
        for word, row in itertools.islice(rows, limit):
            try:
                words.append(word.decode(encoding, unicode_errors))
            except UnicodeDecodeError as error:
                raise FormatError(
                    f"the word {word!r:.40} is not {encoding}; pass encoding or unicode_errors"
                ) from error
            numbers += row
        if count is not None and len(words) != (count if limit is None else min(count, limit)):
            raise FormatError(f"its first line promises {count} words, but it has {len(words)}")
    if not words:
        return words, torch.empty(0, width, dtype=torch.float32)
    return words, torch.frombuffer(numbers, dtype=torch.float32).view(len(words), width)


def holds_vectors(path: Path) -> bool:
    """Whether the file begins as word vectors do."""
    try:
        read_vectors(path, limit=2, unicode_errors="replace")
    except ValueError:
        return False
    return True


def is_text_of_vectors(text: str) -> bool:
    """Sentences of ids may begin as vectors do, so the whole text must fit its first line."""
    header = _HEADER.fullmatch(text[:_LONGEST_HEADER].partition("\n")[0].encode())
    if header is None:
        return False
    lines = text.rstrip().encode().split(b"\n")[1:]
    return len(lines) == int(header[1]) and all(_is_text_row(x, int(header[2])) for x in lines)


def _rows(file: IO[bytes], binary: bool | None) -> tuple[int | None, int, Iterator[Row]]:
    header = _HEADER.fullmatch(file.readline(_LONGEST_HEADER).removeprefix(codecs.BOM_UTF8))
    if header is None:
        raise FormatError(
            "does not begin with the number of words and their width. For GloVe's format pass "
            "no_header=True, and for a saved model use Word2Vec.load"
        )
    count, width = int(header[1]), int(header[2])
    first_lines = list(itertools.islice(file, LINES_TO_TELL_FORMAT))
    if all(_is_text_row(line, width) for line in first_lines[:2]):
        binary = False  # Release 0.1.0 wrote text under v.bin, for which callers say binary=True.
    elif binary is None:
        # Damaged text must be reported as such, and not read as bytes of float32.
        binary = not _has_text_numbers(first_lines)
    if binary:
        blocks = itertools.chain(first_lines, iter(lambda: file.read(READ_BYTES), b""))
        return count, width, _binary_rows(blocks, width)
    return count, width, _text_rows(itertools.chain(first_lines, file), width, first_number=2)


def _rows_without_header(file: IO[bytes]) -> tuple[int | None, int, Iterator[Row]]:
    first = file.readline().removeprefix(codecs.BOM_UTF8)
    width = len(first.split()) - 1
    if width < 1:
        raise FormatError("line 1 is not a word and its numbers")
    return None, width, _text_rows(itertools.chain([first], file), width, first_number=1)


def _has_text_numbers(lines: Sequence[bytes]) -> bool:
    """A float's byte may be a newline, so a line of binary may have no word before its numbers."""
    return not any(_NOT_PRINTABLE.search(line.split(b" ", 1)[-1]) for line in lines)


def _parse_text_row(line: bytes, width: int) -> Row:
    word, *numbers = line.split()
    if len(numbers) != width:
        raise ValueError(f"it has {len(numbers)}")
    return word, array("f", map(float, numbers)).tobytes()


def _is_text_row(line: bytes, width: int) -> bool:
    try:
        _parse_text_row(line, width)
    except ValueError:
        return False
    return True


def _text_rows(lines: Iterable[bytes], width: int, first_number: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first_number):
        if line.isspace():
            continue
        try:
            yield _parse_text_row(line, width)
        except ValueError as error:
            raise FormatError(
                f"line {number} is not a word and {width} numbers: {error}"
            ) from error


def _binary_rows(blocks: Iterable[bytes], width: int) -> Iterator[Row]:
    pending, start = b"", 0
    for block in blocks:
        pending, start = pending[start:] + block, 0
        while (space := pending.find(b" ", start)) >= 0:
            end = space + 1 + 4 * width
            if end > len(pending):
                break
            yield pending[start:space].lstrip(b"\n"), pending[space + 1 : end]
            start = end
    if pending[start:].strip():
        raise FormatError("ends in the middle of a binary vector")
