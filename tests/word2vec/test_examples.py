"""What the trainer draws, against plain Python and against gensim."""

import itertools
import random
from collections import Counter

import pytest
import torch

from torch_ops.word2vec import Word2Vec, examples
from torch_ops.word2vec.corpus import NO_ID
from torch_ops.word2vec.targets import huffman_paths, noise_table


def zipf_sentences():
    chance = random.Random(0)
    words, weights = [f"w{i}" for i in range(60)], [1 / (i + 1) for i in range(60)]
    return [chance.choices(words, weights, k=chance.randrange(20)) for _ in range(150)]


def build(sentences, device, **options):
    model = Word2Vec(device=device, **{"min_count": 1, "sample": 0, "vector_size": 4, **options})
    model.build_vocab(sentences)
    return model


def split(values, offsets):
    values = values.tolist()
    return [values[begin:end] for begin, end in itertools.pairwise(offsets.tolist())]


def draw_epoch(model):
    """(inputs, targets, labels) of each example that has inputs."""
    drawn = []
    for chunk in model._sampler.chunks(model._corpus):
        batch = model._sampler.draw(model._corpus, chunk)
        drawn += zip(
            split(batch.inputs, batch.input_offsets),
            split(batch.targets, batch.target_offsets),
            split(batch.labels, batch.target_offsets),
            strict=True,
        )
    return [example for example in drawn if example[0]]


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("window", [1, 3, 10**9])
@pytest.mark.parametrize("chunk_words", [97, 1 << 20])
def test_windows_stop_at_sentence_ends_and_not_at_chunk_ends(
    device, monkeypatch, sg, window, chunk_words
):
    monkeypatch.setattr(examples, "MAX_CHUNK_WORDS", chunk_words)
    sentences = zipf_sentences()
    model = build(sentences, device, sg=sg, window=window, shrink_windows=False, min_count=8)
    expected = []
    for sentence in sentences:
        ids = [model.wv.key_to_index[word] for word in sentence if word in model.wv]
        for i, centre in enumerate(ids):
            context = ids[max(i - window, 0) : i] + ids[i + 1 : i + 1 + window]
            groups = [[word] for word in context] if sg else [context]
            expected += [(group, centre) for group in groups if group]
    assert [(inputs, targets[0]) for inputs, targets, _ in draw_epoch(model)] == expected


def test_shrunk_windows_are_symmetric_with_a_uniform_radius(device):
    model = build([[str(i) for i in range(4008)]], device, window=4)
    radii = Counter()
    for inputs, (centre, *_), _ in draw_epoch(model)[4:-4]:
        radius = len(inputs) // 2
        assert inputs == [i for i in range(centre - radius, centre + radius + 1) if i != centre]
        radii[radius] += 1
    assert radii == pytest.approx(dict.fromkeys([1, 2, 3, 4], 1000), abs=130)


def test_negatives_follow_the_counts_and_drop_the_target(device):
    model = build([["a"] * 1296 + ["b"] * 256 + ["c"] * 81], device, negative=40)
    negatives = {word: Counter() for word in range(3)}
    for _, (centre, *others), labels in draw_epoch(model):
        assert labels == [1] + [0] * len(others)
        negatives[centre].update(others)
    draws = 40 * 1296 / (216 + 64 + 27)
    assert negatives[0] == pytest.approx({1: 64 * draws, 2: 27 * draws}, rel=0.07)
    assert set(negatives[1]) == {0, 2}


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.75, 1])
def test_noise_table_has_each_word_in_proportion(device, exponent):
    counts = torch.tensor([5000, 300, 300, 7, 1])
    table = noise_table(counts, exponent, torch.device(device))
    weights = counts.double() ** exponent
    assert (table.bincount().cpu() - len(table) * weights / weights.sum()).abs().max() <= 1
    assert table.bincount().min() >= 31


def test_subsampling_keeps_words_by_their_probability_and_closes_the_gaps(device):
    model = build([["the"] * 9900 + ["rare"] * 100], device, sample=0.01, window=1)
    drawn = draw_epoch(model)
    kept = Counter(targets[0] for _, targets, _ in drawn)
    assert kept[0] == pytest.approx(9900 * (99**0.5 + 1) / 99, abs=150)
    assert kept[1] == 100
    assert {len(inputs) for inputs, _, _ in drawn[1:-1]} == {2}


def test_huffman_paths_are_an_optimal_prefix_code():
    rows = huffman_paths(torch.tensor([45, 16, 13, 12, 9, 5]), first_row=10).tolist()
    paths = [[step for step in row if step != NO_ID] for row in rows]
    assert [len(path) for path in paths] == [1, 3, 3, 3, 4, 4]
    node_after = {}
    for path in paths:
        for depth, step in enumerate(path):
            assert node_after.setdefault(tuple(path[:depth]), step // 2) == step // 2
    assert sorted(node_after.values()) == list(range(10, 15))
    assert not any(tuple(path) in node_after for path in paths)
    assert len(set(map(tuple, paths))) == 6


def test_tree_and_negatives_together_use_separate_rows(device):
    model = build(zipf_sentences(), device, hs=1, negative=2)
    words = len(model.wv)
    paths = huffman_paths(model._corpus.words.bincount().cpu(), words).tolist()
    for _, targets, labels in draw_epoch(model):
        depth = sum(target >= words for target in targets)
        steps = [2 * row + label for row, label in zip(targets, labels, strict=True)]
        assert steps[:depth] == [step for step in paths[targets[depth]] if step != NO_ID]
        assert labels[depth:] in ([1], [1, 0], [1, 0, 0])


def test_the_seed_alone_decides_the_examples(device):
    get_state = torch.cuda.get_rng_state if device == "cuda" else torch.get_rng_state
    before = get_state()
    first, again, other = (
        build(zipf_sentences(), device, sg=1, sample=0.01, seed=seed) for seed in (3, 3, 4)
    )
    epoch = draw_epoch(first)
    assert epoch == draw_epoch(again)
    assert epoch != draw_epoch(other)
    assert epoch != draw_epoch(first)
    assert torch.equal(get_state(), before)


@pytest.mark.parametrize(
    "options",
    [{"sample": 1e-3}, {"sample": 20}, {"sample": 0}, {"sample": 0.01, "max_final_vocab": 30}],
    ids=str,
)
def test_vocabulary_subsampling_and_tree_match_gensim(options):
    models = pytest.importorskip("gensim.models")
    options = {"min_count": 5, "hs": 1, "negative": 0, "vector_size": 32, **options}
    ours, theirs = build(zipf_sentences(), "cpu", **options), models.Word2Vec(**options)
    theirs.build_vocab(zipf_sentences())

    def of_theirs(attribute):
        return [theirs.wv.get_vecattr(word, attribute) for word in ours.wv.index_to_key]

    assert set(ours.wv.index_to_key) == set(theirs.wv.index_to_key)
    chances = [int(threshold) / 2**32 for threshold in of_theirs("sample_int")]
    assert ours._sampler.keep_probabilities.tolist() == pytest.approx(chances)
    counts = torch.tensor(of_theirs("count"))
    depths = (huffman_paths(counts, 0) != NO_ID).sum(1)
    assert depths @ counts == torch.tensor([len(code) for code in of_theirs("code")]) @ counts
    for ends in ("min", "max"):
        expected = getattr(theirs.wv.vectors, ends)()
        assert getattr(ours.wv.vectors, ends)().item() == pytest.approx(expected, rel=0.02)
