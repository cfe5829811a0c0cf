"""A model is saved, loaded and trained further."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from torch_ops.word2vec import KeyedVectors, Word2Vec
from torch_ops.word2vec.corpus import NO_ID

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v0.2.0"
SENTENCES = [["cat", "dog", "cat", "pet"], ["tea", "caf\u00e9", "tea", 7, "tea"]] * 20


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def saved(tmp_path):
    Word2Vec(SENTENCES, vector_size=4, device="cpu").save(tmp_path / "m.pt")
    return tmp_path / "m.pt"


@pytest.mark.usefixtures("deterministic")
@pytest.mark.parametrize("name", ["m.pt", "m.model.gz"])
@pytest.mark.parametrize("mode", [{}, {"sg": 1, "hs": 1}, {"hs": 1, "negative": 0}], ids=str)
def test_a_loaded_model_trains_on_as_the_original_does(device, tmp_path, mode, name):
    model = Word2Vec(SENTENCES, vector_size=4, window=2, sample=0.05, device=device, **mode)
    model.save(tmp_path / name)
    loaded = Word2Vec.load(tmp_path / name, device=device)
    assert loaded.wv.index_to_key == model.wv.index_to_key
    assert (loaded.corpus_count, loaded.corpus_total_words) == (40, 180)
    before = loaded.wv.vectors.clone()
    for each in (model, loaded):
        each.train(SENTENCES)
        each.build_vocab([["new", "cat"]] * 9, update=True)
        each.train()
    assert torch.equal(loaded.wv.vectors, model.wv.vectors)
    assert not torch.equal(loaded.wv.vectors[:6], before)


def test_the_file_is_plain_data_for_any_device(device, tmp_path):
    model = Word2Vec(np.array([["a", "b"]] * 9), vector_size=4, device=device)
    model.alpha = np.float64(0.5)
    model.save(tmp_path / "m.pt")
    entries = torch.load(tmp_path / "m.pt", weights_only=True)
    assert (entries["format"], entries["version"]) == ("gpuops.word2vec", 1)
    assert torch.equal(entries["w_in"], model.wv.vectors.cpu())
    assert Word2Vec.load(tmp_path / "m.pt", device="cpu").alpha == 0.5


def test_release_0_2_0s_model_loads_and_trains(device):
    model = Word2Vec.load(FIXTURES / "word2vec.pt", device=device)
    assert model.wv.index_to_key == ["tea", "cat", "dog", "pet", "caf\u00e9", 7]
    assert (model.vector_size, model.sg, model.hs, model.negative, model.window) == (4, 1, 1, 2, 2)
    written = KeyedVectors.load_word2vec_format(FIXTURES / "word2vec.bin.gz", device=device)
    assert torch.equal(model.wv.vectors, written.vectors)

    # The stored rows must still mean what they did: both halves of the table predict "tea" from 7.
    tea = torch.zeros(1, dtype=torch.int32, device=device)
    targets = model._sampler.targets.draw(tea, model._sampler.generator)[0, :-2]
    targets = targets[targets != NO_ID]
    scores = model._w_out[targets // 2] @ model.wv[7]
    assert (scores > 0).tolist() == (targets % 2 == 1).tolist()
    assert model._sampler.targets._paths.tolist() == [
        [-1, 20, 18],
        [-1, 21, 17],
        [21, 16, 13],
        [21, 16, 12],
        [20, 19, 15],
        [20, 19, 14],
    ]

    assert model.train(SENTENCES, epochs=1) == (180, 180)
    assert model.wv.most_similar("dog", topn=1)[0][0] in ("cat", "pet")


def test_a_model_that_release_0_1_0_pickled_can_be_trained_and_saved(tmp_path):
    model = Word2Vec(SENTENCES, vector_size=4, device="cpu")
    del model._counts, model._streams_used
    old = pickle.loads(pickle.dumps(model))
    old.train()
    old.save(tmp_path / "m.pt")
    assert torch.load(tmp_path / "m.pt")["counts"].tolist() == [60, 40, 20, 20, 20, 20]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "has version 2 of the format.*upgrade gpuops"),
        ({"format": "other"}, "is not a model"),
        ({"keys": [Path("an object")]}, "is not a model"),
        ({"w_out": torch.zeros(5, 4)}, r"the model's .* w_out to be .* shape \[6, 4\]"),
    ],
)
def test_other_contents_are_refused(saved, change, cause):
    torch.save(torch.load(saved) | change, saved)
    with pytest.raises(ValueError, match=f"m.pt: {cause}"):
        Word2Vec.load(saved)


def test_other_files_are_refused(saved):
    for content, cause in (
        (saved.read_bytes()[:-99], "is damaged or cut short"),
        (b"1 1\na 0\n", "is not a model .*load_word2vec_format"),
        (b"", "is not a model"),
    ):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match=f"m.pt: {cause}"):
            Word2Vec.load(saved)


def test_a_refused_save_keeps_the_old_file(saved):
    before, model = saved.read_bytes(), Word2Vec.load(saved)
    with pytest.raises(FileExistsError):
        model.save(saved, overwrite=False)
    with pytest.raises(RuntimeError, match="call build_vocab before save"):
        Word2Vec().save(saved)
    model.wv["cat"] *= 1e15
    with pytest.raises(ValueError, match="diverged"):
        model.save(saved)
    assert saved.read_bytes() == before


def test_a_loaded_model_asks_for_text(saved):
    with pytest.raises(RuntimeError, match="give train the sentences"):
        Word2Vec.load(saved).train()
