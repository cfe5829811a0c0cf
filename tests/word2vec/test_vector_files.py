"""The word2vec formats, written and read."""

import bz2
import errno
import gzip
import lzma
import os
import struct

import pytest
import torch

from torch_ops.word2vec import KeyedVectors, vector_file
from torch_ops.word2vec.output import open_whole

WORDS = ["caf\u00e9", "\u65e5\u672c", "100%s", *(f"w{i}" for i in range(1100))]
NAMES = ["v", "v.txt", "v.vec.gz", "v.bz2", "v.vec.xz", "v.bin", "v.bin.gz", "v.bin.bz2"]
TEXT = b"2 2\na 0.5 -2\nb 0 1\n"
BINARY = b"2 2\na %s\nb %s\n" % (struct.pack("<2f", 0.5, -2), struct.pack("<2f", 0, 1))
ROWS = [[0.5, -2], [0, 1]]


def load(path, content, **options):
    path.write_bytes(content)
    wv = KeyedVectors.load_word2vec_format(path, device="cpu", **options)
    return wv.index_to_key, wv.vectors.tolist()


@pytest.mark.parametrize("name", NAMES)
def test_gensim_and_we_load_each_others_files_to_the_bit(device, tmp_path, monkeypatch, name):
    models = pytest.importorskip("gensim.models")
    monkeypatch.setattr(vector_file, "READ_BYTES", 1000)
    path, binary = str(tmp_path / name), ".bin" in name
    ours = KeyedVectors(WORDS, torch.randn(len(WORDS), 6).to(device))
    ours.save_word2vec_format(path)
    theirs = models.KeyedVectors.load_word2vec_format(path, binary=binary)
    assert theirs.index_to_key == WORDS
    assert theirs.vectors.tolist() == ours.vectors.tolist()
    for _ in ("our file", "their file"):
        loaded = KeyedVectors.load_word2vec_format(path, device=device)
        assert loaded.index_to_key == WORDS
        assert torch.equal(loaded.vectors, ours.vectors)
        theirs.save_word2vec_format(path, binary=binary)


@pytest.mark.parametrize(
    ("name", "binary", "unpack", "expected"),
    [
        ("v.vec", None, bytes, TEXT),
        ("v.vec", True, bytes, BINARY),
        ("v.bin", False, bytes, TEXT),
        ("V.BIN.GZ", None, gzip.decompress, BINARY),
        ("v.bin.txt.bz2", None, bz2.decompress, TEXT),
        ("v.xz", None, lzma.decompress, TEXT),
    ],
)
def test_the_name_decides_the_bytes(tmp_path, name, binary, unpack, expected):
    wv = KeyedVectors(["a", "b"], torch.tensor(ROWS))
    wv.save_word2vec_format(tmp_path / name, binary=binary)
    assert unpack((tmp_path / name).read_bytes()) == expected


@pytest.mark.parametrize("name", ["v.zip", "v.vec.zst", "v.tar.gz", "v.npy", "v.csv", "v.pt"])
def test_the_name_of_another_format_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="vectors are not written as"):
        KeyedVectors(["a"], torch.ones(1, 2)).save_word2vec_format(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("binary", [None, False, True])
@pytest.mark.parametrize("name", ["v.bin", "v.vec.gz", "v.bz2", "v.bin.xz", "v.zip", "v.pt"])
def test_text_that_release_0_1_0_wrote_under_any_name_loads(tmp_path, name, binary):
    # Its rows are as long as binary ones, so reading them as binary would go unnoticed.
    content = b"3 2\na 0.5 -2.5\ntensor(1) inf 1024\ntensor(1) 0.25 -16\n"
    assert load(tmp_path / name, content, binary=binary) == (
        ["a", "tensor(1)", "tensor(1)"],
        [[0.5, -2.5], [torch.inf, 1024], [0.25, -16]],
    )
    assert load(tmp_path / name, b"0 100\n", binary=binary) == ([], [])


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"\n", b" \n"),
        TEXT.replace(b" ", b"\t"),
        TEXT.replace(b"\n", b"\n\n"),
        TEXT.rstrip(),
        gzip.compress(BINARY, mtime=0),
    ],
    ids=["bom", "crlf", "fastText's spaces", "tabs", "blank lines", "no last newline", "renamed"],
)
def test_ways_of_saving_give_the_same_vectors(tmp_path, content):
    assert load(tmp_path / "v.vec", content) == (["a", "b"], ROWS)


@pytest.mark.parametrize("start", [b"\n", b" \n", b"1\n", b"1 2\n", b"ab\nc", b"\n\n\n"])
def test_binary_numbers_that_begin_like_text_are_binary(tmp_path, start):
    first = start.ljust(8, b"\xbe")
    content = b"2 2\na %sb %s" % (first, struct.pack("<2f", 0, 1))
    assert load(tmp_path / "v", content) == (["a", "b"], [[*struct.unpack("<2f", first)], [0, 1]])


def test_gensims_options_of_loading(tmp_path):
    path = tmp_path / "v"
    assert load(path, TEXT, limit=1) == load(path, BINARY, limit=1) == (["a"], ROWS[:1])
    assert load(path, TEXT, limit=9) == load(path, TEXT[4:], no_header=True) == (["a", "b"], ROWS)
    assert load(path, b"1 1\n\xe9 2\n", encoding="latin-1") == (["\u00e9"], [[2]])
    assert load(path, b"1 1\na\xe9 2\n", unicode_errors="ignore") == (["a"], [[2]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "does not begin with the number of words"),
        (TEXT[4:], "does not begin .* no_header=True"),
        (TEXT[:-6], "its first line promises 2 words, but it has 1"),
        (TEXT + b"c 1 1\n", "its first line promises 2 words, but it has 3"),
        (TEXT[:-3], "line 3 is not a word and 2 numbers: it has 1"),
        (b"1 2\na 0,5 -2,5\n", "line 2 is not a word and 2 numbers"),
        (b"1 1\n\xe9 2\n", "the word .* is not utf-8"),
        (BINARY[:-3], "ends in the middle of a binary vector"),
        (gzip.compress(TEXT, mtime=0)[:-9], "cannot be read whole"),
    ],
)
def test_a_damaged_file_is_explained(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"v.vec: {cause}"):
        load(tmp_path / "v.vec", content)


@pytest.mark.parametrize("name", ["v.vec", "v.bin"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_vectors_that_are_not_finite_are_not_saved(device, tmp_path, name, value):
    wv = KeyedVectors(["a", "b"], torch.tensor([[1.0], [value]], device=device))
    with pytest.raises(ValueError, match="'b' is not finite"):
        wv.save_word2vec_format(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_folders_name_and_a_file_to_keep_are_refused(tmp_path):
    wv = KeyedVectors(["a"], torch.ones(1, 2))
    with pytest.raises(IsADirectoryError):
        wv.save_word2vec_format(f"{tmp_path}/new/")
    (tmp_path / "v").write_bytes(TEXT)
    with pytest.raises(FileExistsError):
        wv.save_word2vec_format(tmp_path / "v", overwrite=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [TEXT]


@pytest.mark.parametrize("word", ["new york", "a\nb", "a\u00a0b", "a\t", ""])
def test_a_word_that_would_break_the_format_is_refused(tmp_path, word):
    with pytest.raises(ValueError, match="cannot hold"):
        KeyedVectors(["a", word], torch.ones(2, 2)).save_word2vec_format(tmp_path / "vectors")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with open_whole(path) as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "disk full")

    path = tmp_path / "vectors"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fill_the_disk()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_pipes_are_written_through(tmp_path):
    wv = KeyedVectors(["a"], torch.tensor([[0.5, -2]]))
    (tmp_path / "link").symlink_to("file")
    wv.save_word2vec_format(tmp_path / "link")
    assert (tmp_path / "file").read_text() == "1 2\na 0.5 -2\n"

    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        wv.save_word2vec_format(tmp_path / "pipe")
        assert reader.read() == "1 2\na 0.5 -2\n"
