"""The trainer as its users see it."""

import inspect
import math
import random

import numpy as np
import pytest
import torch
from support.execution import run_python

from torch_ops.word2vec import Word2Vec, examples

MODES = [
    {"sg": sg, "hs": hs, "negative": negative}
    for sg in (0, 1)
    for hs, negative in ((0, 5), (1, 0), (1, 5))
]


def topic_sentences(count=600):
    """Each sentence keeps to one of four topics, which a word's first letter names."""
    chance = random.Random(0)
    return [[f"{'abcd'[i % 4]}{chance.randrange(8)}" for _ in range(8)] for i in range(count)]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_words_of_a_topic_become_neighbours(device, mode):
    wv = Word2Vec(topic_sentences(), vector_size=16, sample=0, device=device, **mode).wv
    assert wv.vectors.shape == (32, 16)
    assert wv.vectors.device.type == device
    for word in wv.index_to_key:
        assert {other[0] for other, _ in wv.most_similar(word, topn=7)} == {word[0]}


def test_deterministic_training_repeats_from_either_form_of_train(device):
    sentences = topic_sentences(40)
    options = {"vector_size": 8, "sg": 1, "hs": 1, "sample": 0.01, "device": device}
    torch.use_deterministic_algorithms(True)
    try:
        at_once, in_steps = Word2Vec(iter(sentences), **options), Word2Vec(**options)
        in_steps.build_vocab(sentences)
        initial = in_steps.wv.vectors.clone()
        in_steps.train(sentences, total_examples=in_steps.corpus_count, epochs=in_steps.epochs)
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(at_once.wv.vectors, in_steps.wv.vectors)
    assert not torch.equal(initial, in_steps.wv.vectors)


def test_rate_falls_linearly_across_chunks_and_epochs(device, monkeypatch):
    calls = []
    monkeypatch.setattr(examples, "MAX_CHUNK_WORDS", 160)
    monkeypatch.setattr(torch.ops.gpuops, "word2vec_step_", lambda *args: calls.append(args) or 0)
    model = Word2Vec(sg=1, sample=0, min_count=1, device=device)
    model.build_vocab(topic_sentences(40))
    assert model.train(epochs=3, start_alpha=0.5, end_alpha=0.02) == (960, 960)
    expected = [0.5 - 0.48 * (call + 0.5) / 48 for call in range(48)]
    assert [args[-1].item() for args in calls] == pytest.approx(expected, rel=1e-5)
    one_chunk = [example for args in calls[:8] for example in args[3][:-1].tolist()]
    assert one_chunk == list(range(len(calls[0][2])))


def test_vocabulary_is_by_count_and_cut_between_counts():
    sentences = [list("dcbbccaaaa"), list("bd"), ["e"]]
    assert Word2Vec(sentences, min_count=2).wv.index_to_key == ["a", "c", "b", "d"]
    assert Word2Vec(sentences, min_count=1, max_final_vocab=2).wv.key_to_index == {"a": 0}


def test_training_on_other_sentences_moves_only_their_words(device):
    model = Word2Vec(topic_sentences(40), sample=0, min_count=1, device=device)
    before = model.wv.vectors.clone()
    with pytest.warns(UserWarning, match="nothing to learn"):
        assert model.train([["unknown"]], epochs=1) == (0, 1)
    with pytest.warns(UserWarning, match="total_examples is 40, but the corpus has 1"):
        assert model.train([["a1", "unknown", "b2"]], total_examples=40, epochs=2) == (4, 6)
    moved = (model.wv.vectors != before).any(1).nonzero().flatten().tolist()
    assert {model.wv.index_to_key[i] for i in moved} == {"a1", "b2"}


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(
    ("sentences", "sample"),
    [([["a"]], 0), ([["a"] * 9], 0), ([[], ["a"], [], ["b"]], 0), ([["a", "b"]], 1e-30)],
    ids=["one word", "one word repeated", "no context", "all subsampled"],
)
@pytest.mark.filterwarnings("ignore:no sentence has two words")
def test_degenerate_text_leaves_finite_vectors(device, mode, sentences, sample):
    model = Word2Vec(sentences, min_count=1, sample=sample, epochs=1, device=device, **mode)
    assert model.wv.vectors.isfinite().all()


@pytest.mark.cuda
def test_memory_does_not_grow_with_epochs():
    model = Word2Vec(topic_sentences(), sg=1, sample=0, shrink_windows=False, device="cuda")
    peaks = []
    for epochs in (1, 10):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        model.train(epochs=epochs)
        peaks.append(torch.cuda.max_memory_allocated() - before)
    assert peaks[1] < 1.5 * peaks[0]


def test_defaults_are_gensims():
    theirs = inspect.signature(pytest.importorskip("gensim.models").Word2Vec).parameters
    for name, parameter in inspect.signature(Word2Vec).parameters.items():
        if name not in ("device", "progress"):
            assert parameter.default == theirs[name].default, name


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"workers": 4}, TypeError, "workers"),
        ({"cbow_mean": 0}, TypeError, "cbow_mean"),
        ({"window": 2.5}, TypeError, "window must be an integer"),
        ({"window": 0}, ValueError, "window must be at least 1"),
        ({"vector_size": 4097}, ValueError, "vector_size must be at most 4096"),
        ({"alpha": math.nan}, ValueError, "alpha must be finite"),
        ({"sample": -1}, ValueError, "sample must be at least 0"),
        ({"negative": 0}, ValueError, "nothing to train"),
        ({"device": "meta"}, ValueError, "device must be cpu or cuda"),
        ({"sentences": ["a b c"]}, TypeError, "must be a list of words"),
        ({"sentences": torch.arange(9)}, TypeError, "must be a list of words, but got 0"),
        ({"sentences": torch.ones(2, 2, 2).int()}, TypeError, "an array of several dims"),
        ({"sentences": [{"tokens": ["a"]}]}, TypeError, "must be a list of words"),
        ({"sentences": torch.ones(2, 9)}, TypeError, "a string or an integer, but got 1.0"),
        ({"sentences": [[b"a"]]}, TypeError, "a string or an integer, but got b'a'"),
        ({"sentences": [["a", None]]}, TypeError, "a string or an integer, but got None"),
        ({"sentences": [[]]}, ValueError, "hold no words"),
        ({"sentences": [["a", "a"]]}, ValueError, "min_count=5: the commonest, 'a', .* 2"),
        ({"sentences": [["a", "b"] * 5], "max_final_vocab": 1}, ValueError, "max_final_vocab=1"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        Word2Vec(**options)


def test_train_says_when_it_learns_nothing_or_diverges(device):
    sentences = [list("abcdefg") * 9] * 20
    model = Word2Vec(sentences, sample=0, device=device)
    with pytest.warns(UserWarning, match="nothing to learn"):
        model.train([["a", "unknown"], ["b"]])
    with pytest.raises(ValueError, match="training diverged"):
        model.train(sentences, start_alpha=1e30)


@pytest.mark.parametrize("table", [0, 1], ids=["w_in", "w_out"])
@pytest.mark.parametrize(("weight", "loss"), [(math.nan, 0), (5e12, 0), (-2000, 0), (100, 1e6)])
def test_divergence_short_of_infinity_is_an_error_and_undone(
    device, monkeypatch, table, weight, loss
):
    def blow_up(*arguments):
        arguments[table][3, 1] = weight
        return torch.tensor(loss)

    model = Word2Vec(topic_sentences(40), vector_size=4, sample=0, device=device)
    before = torch.cat([model.wv.vectors, model._w_out])
    monkeypatch.setattr(torch.ops.gpuops, "word2vec_step_", blow_up)
    with pytest.raises(ValueError, match="training diverged"):
        model.train()
    assert torch.equal(torch.cat([model.wv.vectors, model._w_out]), before)


def test_any_rate_gives_sound_vectors_or_an_error():
    largest = []
    for step in range(24):
        try:
            model = Word2Vec(topic_sentences(60), sample=0, alpha=0.1 * 1.15**step, device="cpu")
        except ValueError:
            continue
        largest.append(model.wv.vectors.abs().max())
    assert 5 < len(largest) < 24
    assert max(largest) < 50


def test_text_that_surprises_a_model_is_no_divergence(device):
    model = Word2Vec(topic_sentences(), vector_size=16, sample=0, negative=1, device=device)
    model.wv.vectors *= 10
    assert model.train([["a1", "b1"]] * 9, epochs=1, start_alpha=1e-4) == (18, 18)


def test_train_needs_a_vocabulary():
    with pytest.raises(RuntimeError, match="call build_vocab"):
        Word2Vec().train([["a"]])


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: ids,
        list,
        lambda ids: [list(row) for row in ids],
        lambda ids: ids.cpu().numpy(),
        lambda ids: [list(row) for row in ids.cpu().numpy().astype(np.uint8)],
    ],
    ids=["tensor", "rows", "0-d tensors", "array", "NumPy scalars"],
)
def test_ids_in_any_form_are_the_words(device, form):
    ids = torch.tensor([[30, 10, 10], [20, 10, 30]], device=device)
    model = Word2Vec(form(ids), min_count=1, sample=0, device=device)
    assert model.wv.index_to_key == [10, 30, 20]
    assert {type(key) for key in model.wv} == {int}
    assert model.train(form(ids), epochs=1) == (6, 6)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_an_update_keeps_what_was_learnt_and_learns_new_words(device, mode):
    sentences = topic_sentences()
    first = [sentence for sentence in sentences if sentence[0][0] != "d"]
    model = Word2Vec(first, vector_size=16, sample=0, device=device, **mode)
    words, before = list(model.wv), model.wv.vectors.clone()
    model.build_vocab([*sentences, ["rare"]], update=True)
    assert list(model.wv)[:24] == words
    assert sorted(model.wv.index_to_key[24:]) == [f"d{i}" for i in range(8)]
    assert torch.equal(model.wv.vectors[:24], before)
    model.train()
    for word in model.wv:
        assert {other[0] for other, _ in model.wv.most_similar(word, topn=7)} == {word[0]}


def test_an_update_adds_the_counts_and_keeps_to_max_final_vocab():
    model = Word2Vec([list("aab")], min_count=1, max_final_vocab=4)
    model.build_vocab([list("bdcccde")], update=True)
    assert model.wv.index_to_key == ["a", "b", "c", "d"]
    assert model._counts.tolist() == [2, 2, 3, 2]


def test_the_package_loads_the_trainer_when_it_is_named():
    result = run_python("import torch_ops; torch_ops.word2vec.Word2Vec")
    assert result.returncode == 0, result.stderr
