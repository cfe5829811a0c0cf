"""The inputs, checks and verdicts of the aggregates' and word2vec's benchmarks, not the figures."""

import json
import random
import statistics
from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.aggregates import trials
from benchmarks.families.aggregates.contenders import FOREACHES, LOOPS
from benchmarks.families.aggregates.inputs import make_batch
from benchmarks.families.aggregates.reference import check_aggregate
from benchmarks.families.aggregates.workloads import WORKLOADS, Workload
from benchmarks.measure import device_time_us
from benchmarks.suite import BOUND, EAGER, OURS
from benchmarks.word2vec.__main__ import main
from benchmarks.word2vec.analogies import read_questions, score
from benchmarks.word2vec.comparison import MODES, PEERS, Result, Run
from benchmarks.word2vec.report import verdict
from benchmarks.word2vec.text import SENTENCE_WORDS, read_sentences

CPU = torch.device("cpu")
BY_NAME = {workload.name: workload for workload in WORKLOADS}
ONE_OF_EACH_KIND = ["dot-small", "axpy-small", "mm-tiny", "mm-adapters"]
WORDS = [first + second for first in "abcde" for second in "uvwxyz"]


def shrunk(name):
    return replace(BY_NAME[name], count=5)


def test_sizes_are_log_uniform_within_their_range():
    lengths = [length for (length,) in BY_NAME["dot-small"].sizes]
    assert 16 <= min(lengths) < max(lengths) <= 4096
    assert statistics.quantiles(lengths) == pytest.approx([64, 256, 1024], rel=0.15)


@pytest.mark.parametrize(
    ("op", "sizes", "elements"), [("dot", [7], 15), ("axpy", [7], 21), ("mm", [2, 3, 5], 31)]
)
def test_floors_count_both_operands_and_the_result(op, sizes, elements):
    workload = Workload("fixed", op, 10, tuple((size, size) for size in sizes), torch.bfloat16)
    assert workload.floor_bytes == 10 * elements * 2


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_the_check_accepts_the_peers_and_names_a_wrong_item(name):
    workload = shrunk(name)
    batch, loop = make_batch(workload, CPU), LOOPS[workload.op]
    check_aggregate(workload, loop, batch)
    check_aggregate(workload, FOREACHES.get(workload.op, loop), batch)

    def wrong_at_one_element(batch):
        results = loop(batch)
        results[3].view(-1)[-1] *= 1.05
        return results

    with pytest.raises(WrongResultError, match="item 3: element"):
        check_aggregate(workload, wrong_at_one_element, batch)
    with pytest.raises(WrongResultError, match="4 results for 5 items"):
        check_aggregate(workload, lambda batch: loop(batch)[1:], batch)


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_our_trials_run_at_a_small_size(name, device):
    trial = trials.against_peers(shrunk(name), torch.device(device))
    trial.check()
    assert [*trial.contenders, *trial.absent_peers] == [OURS, EAGER, trials.FOREACH]
    assert bool(trial.absent_peers) == name.startswith("mm")
    assert {len(call()) for (call,) in trial.contenders.values()} == {5}


@pytest.mark.cuda
@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_our_trials_still_pass_their_check_after_a_capture(name):
    trial = trials.against_floor(shrunk(name), torch.device("cuda"))
    assert device_time_us(trial.contenders[OURS], replays=1) > 0
    trial.check()


def test_only_the_parameters_are_bound_to_a_share_of_the_floor(monkeypatch):
    bound = shrunk("dot-small")
    monkeypatch.setattr(trials, "PARAMETERS", [bound])
    monkeypatch.setattr(trials, "streaming_tb_per_s", lambda _: 2.0)
    floor_us = bound.floor_bytes / 2e6
    assert floor_us / trials.against_floor(bound, CPU).limits[BOUND] == pytest.approx(0.85)
    assert not trials.against_floor(shrunk("axpy-small"), CPU).limits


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
