"""Look-up and queries, against gensim."""

import numpy as np
import pytest
import torch

from torch_ops.word2vec import KeyedVectors

WORDS = [f"w{i}" for i in range(200)]
LONG, SHORT = np.random.default_rng(0).normal(size=(2, 6)).astype(np.float32) * [[9], [0.1]]


def with_gensims(words, vectors, device):
    theirs = pytest.importorskip("gensim.models").KeyedVectors(vectors.shape[1])
    theirs.add_vectors(words, vectors.numpy())
    return KeyedVectors(words, vectors.to(device)), theirs


@pytest.fixture
def pair(device):
    return with_gensims(WORDS, torch.randn(200, 6) * torch.rand(200, 1) * 5, device)


def assert_same_neighbours(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)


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


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "w1"},
        {"positive": 7},
        {"negative": "w1"},
        {"positive": ["w1", "w2"], "negative": ["w3"], "restrict_vocab": 50},
        {"positive": ["w1", "w1", "w2"]},
        {"positive": LONG},
        {"positive": [LONG, SHORT]},
        {"positive": np.stack([LONG, SHORT])},
        {"positive": ["w1", LONG], "negative": [SHORT]},
        {"positive": np.arange(6)},
        {"positive": [("w1", 3), ["w2", 0.25], (SHORT, np.float32(-2))]},
        {"positive": ["w1"], "negative": [("w2", 0.5), ("w3", -2)]},
        {"positive": "w1", "restrict_vocab": 0},
        {"positive": "w1", "restrict_vocab": -150},
        {"positive": "w150", "restrict_vocab": 3},
        {"positive": "w0", "restrict_vocab": 1},
        {"positive": "w1", "topn": 0},
        {"positive": "w1", "topn": -1},
        {"positive": "w1", "topn": 1000},
    ],
)
def test_most_similar_answers_as_gensim_does(pair, query):
    ours, theirs = pair
    assert_same_neighbours(ours.most_similar(**query), theirs.most_similar(**query))


def test_its_siblings_answer_as_gensim_does(pair):
    ours, theirs = pair
    assert_same_neighbours(ours.similar_by_word("w4", 3, 90), theirs.similar_by_word("w4", 3, 90))
    assert_same_neighbours(
        ours.similar_by_vector(ours["w4"]), theirs.similar_by_vector(theirs["w4"])
    )
    for call in (
        lambda wv: wv.similarity("w1", "w2"),
        lambda wv: wv.distance("w1", 5),
        lambda wv: wv.n_similarity(WORDS[:3], WORDS[5:9]),
        lambda wv: wv.get_vector("w1", norm=True).tolist(),
        lambda wv: wv.most_similar("w1", topn=None, restrict_vocab=20).tolist(),
    ):
        assert call(ours) == pytest.approx(call(theirs), abs=1e-5)
    for start in range(0, 50, 5):
        words = [*WORDS[start : start + 5], "unknown"]
        assert ours.doesnt_match(words) == theirs.doesnt_match(words)
    for key in ("w1", "unknown", 0, 200, -1):
        assert (key in ours) == (key in theirs)


def test_a_tie_that_gensim_breaks_goes_the_same_way(device):
    ours, theirs = with_gensims(["a", "b", "c"], torch.tensor([[1.0, 0], [1, 1], [1, 1]]), device)
    assert_same_neighbours(ours.most_similar("a"), theirs.most_similar("a"))


@pytest.mark.parametrize("topn", [1, 5, 99, 150])
def test_ties_go_to_the_commonest_word(device, topn):
    vectors = torch.tensor([[1.0, 0], [1, 1]], device=device).repeat(100, 1)
    expected = WORDS[2::2] + WORDS[1::2]
    nearest = KeyedVectors(WORDS, vectors).most_similar("w0", topn=topn)
    assert [word for word, _ in nearest] == expected[:topn]


def test_zero_tiny_and_nan_vectors_take_their_right_places(device):
    rows = [[1.0, 0], [torch.nan, 0], [0, 0], [1e-15, 0], [-1, 0]]
    wv = KeyedVectors(["a", "nan", "zero", "tiny", "opposite"], torch.tensor(rows, device=device))
    assert wv.most_similar("a", topn=3) == [
        ("tiny", pytest.approx(1)),
        ("zero", 0),
        ("opposite", -1),
    ]
    assert wv.similarity("a", "tiny") == pytest.approx(1)


def test_autocast_changes_no_answer(device):
    wv = KeyedVectors(WORDS, torch.randn(200, 6, device=device))
    expected = wv.most_similar("w1")
    with torch.autocast(device):
        assert wv.most_similar("w1") == expected


def test_changing_a_vector_that_was_looked_up_leaves_the_model(device):
    wv = KeyedVectors(["a", "b"], torch.eye(2, device=device))
    for vector in (wv["a"], wv[0], wv[["a"]], wv.get_vector("a"), wv.get_vector("a", norm=True)):
        vector -= 5
    assert wv.vectors.tolist() == [[1, 0], [0, 1]]
    wv["a"] -= 5
    wv[["b"]] = np.array([[2, 3]])
    assert wv.vectors.tolist() == [[-4, -5], [2, 3]]


def test_ids_are_words_and_never_indices(device):
    wv = KeyedVectors(torch.tensor([7, 0, 9]), torch.eye(3, device=device))
    assert wv[torch.tensor(0, device=device)].tolist() == [0, 1, 0]
    assert wv[torch.tensor([9, 7])].tolist() == [[0, 0, 1], [1, 0, 0]]
    assert wv.most_similar(torch.tensor(7)) == [(0, 0), (9, 0)]
    assert 1 not in wv
    with pytest.raises(KeyError, match="1 is not in the vocabulary"):
        wv[1]


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ({}, ValueError, "needs a positive or a negative"),
        ({"positive": torch.ones(())}, ValueError, r"must have shape \[2\]"),
        ({"positive": torch.ones(1)}, ValueError, r"must have shape \[2\]"),
        ({"positive": torch.ones(1, 3)}, ValueError, r"must have shape \[2\]"),
        ({"positive": [["a", "b"]]}, TypeError, "a weighted term must be"),
        ({"positive": [0.5, 1.0]}, TypeError, "a word must be a string or an integer"),
        ({"positive": "a", "topn": 1.5}, TypeError, "topn must be an integer"),
    ],
)
def test_a_bad_query_is_named(query, error, message):
    with pytest.raises(error, match=message):
        KeyedVectors(["a", "b"], torch.eye(2)).most_similar(**query)


def test_each_key_needs_a_row():
    with pytest.raises(ValueError, match="a row for each of the 1 keys"):
        KeyedVectors(["a"], torch.eye(2))
