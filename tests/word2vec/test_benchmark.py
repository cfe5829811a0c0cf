"""The word2vec benchmark's text, score and verdicts. Its figures are not judged here."""

import json
import random

import pytest
import torch

from benchmarks.suite import OURS
from benchmarks.word2vec.__main__ import main
from benchmarks.word2vec.analogies import read_questions, score
from benchmarks.word2vec.comparison import MODES, PEERS, Result, Run
from benchmarks.word2vec.report import verdict
from benchmarks.word2vec.text import SENTENCE_WORDS, read_sentences

WORDS = [first + second for first in "abcde" for second in "uvwxyz"]


@pytest.fixture
def files(tmp_path):
    """The command's arguments for 2,000 random words, and 600 analogies between them."""
    draw = random.Random(0)
    text, questions = tmp_path / "text", tmp_path / "questions.txt"
    text.mkdir()
    (text / "words.txt").write_text(" ".join(draw.choices(WORDS, k=2000)))
    lines = [" ".join(draw.sample(WORDS, 4)).title() for _ in range(600)]
    questions.write_text("\n".join([": section", *lines, "au av aw unknown"]))
    return [str(text), str(questions), "--json", str(tmp_path / "run.json")]


def test_sentences_are_lower_cased_letters_and_stay_within_a_file(tmp_path):
    (tmp_path / "a.txt").write_text("word " * (SENTENCE_WORDS + 1))
    (tmp_path / "b.txt").write_text("Emma's _Café_,\n12 miles", encoding="utf-8")
    expected = [["word"] * SENTENCE_WORDS, ["word"], ["emma", "s", "café", "miles"]]
    assert read_sentences(tmp_path) == expected


def test_an_answer_is_the_nearest_in_angle_of_the_other_words():
    vectors = torch.tensor([[1, 0], [1, 0.1], [0, 1], [0.1, 0.2], [50, 50]])
    questions = [tuple("abcd"), tuple("abce"), tuple("abcz")]
    assert score(vectors, "abcde", questions[:1]) == (1, 1)
    assert score(vectors, "abcde", questions) == (1, 2)
    with pytest.raises(ValueError, match="no analogy"):
        score(vectors, "abcde", questions[2:])


def test_the_score_is_gensims(files, tmp_path):
    keyed = pytest.importorskip("gensim.models").KeyedVectors(8)
    vectors = torch.randn(len(WORDS), 8, generator=torch.Generator().manual_seed(0))
    keyed.add_vectors(WORDS, vectors.numpy())
    _, (*_, total) = keyed.evaluate_word_analogies(files[1])
    assert total["correct"]
    questions = read_questions(tmp_path / "questions.txt")
    assert score(vectors, WORDS, questions) == (len(total["correct"]), 600)


def test_speed_and_accuracy_are_judged_apart_on_means_over_the_seeds():
    def result(contender, seconds, *correct):
        return Result("cbow", contender, 100, [Run(0, 1, seconds, n, 1000) for n in correct])

    peer = result("gensim", 11, 80, 100)
    fast = verdict(result(OURS, 1, 60, 80), peer)
    assert "met (11.00x; 6.00x with the vocabulary)" in fast
    assert fast.endswith("MISSED (-2.00)")
    accurate = verdict(result(OURS, 2, 70, 90), peer)
    assert "MISSED (5.50x" in accurate
    assert accurate.endswith("met (-1.00)")


def test_our_word2vec_runs_alone_in_every_mode(files, device, tmp_path, capsys):
    main([*files, "--contenders", OURS, "--seeds", "4", "--device", str(device)])
    assert "against" not in capsys.readouterr().out
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [result["mode"] for result in results] == list(MODES)
    for result in results:
        (run,) = result["runs"]
        assert (result["words"], run["seed"], run["asked"]) == (5 * 2000, 4, 600)


def test_our_word2vec_is_judged_against_each_way_to_feed_gensim(files, capsys):
    pytest.importorskip("gensim")
    main([*files, "--modes", "cbow", "--seeds", "1", "--device", "cpu", "--workers", "2"])
    output = capsys.readouterr().out
    for peer in PEERS:
        assert f"- cbow against {peer}: " in output


@pytest.mark.parametrize(
    ("position", "path", "message"),
    [
        (0, "absent", "not a folder with words"),
        (1, "absent", "No such file"),
        (1, "text/words.txt", "four words a line"),
    ],
)
def test_bad_files_get_a_message(position, path, message, files, tmp_path, capsys):
    files[position] = str(tmp_path / path)
    with pytest.raises(SystemExit):
        main(files)
    assert message in capsys.readouterr().err
