"""Queries and the text format."""

import errno
import os

import numpy as np
import pytest
import torch

from torch_ops.word2vec import KeyedVectors
from torch_ops.word2vec.output import open_whole


def test_look_up_and_neighbours(device):
    vectors = torch.tensor([[2.0, 0], [3, 4], [0, 1], [-1, 0]], device=device)
    wv = KeyedVectors(["east", "between", "north", "west"], vectors)
    assert wv["between"].tolist() == wv[1].tolist() == [3, 4]
    assert wv[["west", "east"]].tolist() == [[-1, 0], [2, 0]]
    assert wv.similarity("east", "between") == pytest.approx(0.6)
    assert dict(wv.most_similar("east")) == pytest.approx({"between": 0.6, "north": 0, "west": -1})
    assert wv.most_similar(vectors[0], topn=1) == [("east", pytest.approx(1))]
    with pytest.raises(KeyError, match="'south' is not in the vocabulary"):
        wv.most_similar("south")


def test_it_iterates_over_its_words_and_takes_numpy_indices():
    wv = KeyedVectors(["a", "b"], torch.eye(2))
    assert list(wv) == ["a", "b"]
    assert wv[np.int64(1)].tolist() == [0, 1]
    assert wv[np.array([1, 0])].tolist() == [[0, 1], [1, 0]]
    assert wv.most_similar(np.int64(1)) == [("a", 0)]


def test_gensims_ways_of_calling_work_or_are_named(tmp_path):
    wv = KeyedVectors(["a", "b"], torch.eye(2))
    vector = np.array([0, 2], dtype=np.float32)
    assert wv.most_similar(vector, None, 1) == wv.most_similar([vector], topn=1) == [("b", 1)]
    with pytest.raises(TypeError, match="topn must be an integer"):
        wv.most_similar("a", topn=None)
    with pytest.raises(ValueError, match="only the text format"):
        wv.save_word2vec_format(tmp_path / "out.vec", binary=True)
    wv.save_word2vec_format(tmp_path / "out.vec", binary=False)
    assert (tmp_path / "out.vec").read_text() == "2 2\na 1 0\nb 0 1\n"


@pytest.mark.parametrize("shape", [(), (1,), (3,), (1, 2)])
def test_a_query_vector_of_another_shape_is_refused(shape):
    with pytest.raises(ValueError, match=r"must have shape \[2\]"):
        KeyedVectors(["a", "b"], torch.eye(2)).most_similar(torch.ones(shape))


def test_gensim_loads_the_same_bits_and_finds_the_same_neighbours(device, tmp_path):
    models = pytest.importorskip("gensim.models")
    words = ["caf\u00e9", "\u65e5\u672c", "100%s", *(f"w{i}" for i in range(1100))]
    ours = KeyedVectors(words, torch.randn(len(words), 6).to(device))
    ours.save_word2vec_format(tmp_path / "vectors")
    theirs = models.KeyedVectors.load_word2vec_format(tmp_path / "vectors")
    assert theirs.index_to_key == words
    assert theirs.vectors.tolist() == ours.vectors.tolist()
    query = {"positive": ["w1", "w2"], "negative": ["w3"], "topn": 5, "restrict_vocab": 500}
    expected = dict(theirs.most_similar(**query))
    assert dict(ours.most_similar(**query)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("word", ["new york", "a\nb", "a\u00a0b", "a\t", ""])
def test_a_word_that_would_break_the_format_is_refused(tmp_path, word):
    with pytest.raises(ValueError, match="cannot hold"):
        KeyedVectors(["a", word], torch.ones(2, 2)).save_word2vec_format(tmp_path / "vectors")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with open_whole(path) as file:
            file.write("half")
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
