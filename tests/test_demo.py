"""The demo trains, reports what it measured, and explains a file that it cannot use."""

import errno
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from torch_ops.demo.__main__ import main
from torch_ops.demo.backward import worst_row_error
from torch_ops.demo.model import CONTEXT, WIDTH, LanguageModel
from torch_ops.demo.speed_up import MIN_ROUNDS, describe_speed_up
from torch_ops.demo.text import MAX_VOCABULARY, RARE_WORD_ID, load_corpus
from torch_ops.demo.timing import time_rounds
from torch_ops.demo.training import WINDOW

TEXT = "The café opens at nine.\nIt closes at five, or later!\n" * 20


@pytest.fixture
def text_file(tmp_path):
    path = tmp_path / "story.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


def figures(report, label):
    (line,) = (line for line in report.splitlines() if line.startswith(label))
    return [float(number) for number in re.findall(r"\d[\d.e+-]*", line.removeprefix(label))]


def error_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "--steps", "1"])
    assert "\n" not in stop.value.code
    return stop.value.code


def test_both_models_learn_alike(device, text_file, capsys):
    main([str(text_file), "--steps", "20", "--batch-size", "2", "--device", device])
    report = capsys.readouterr().out
    assert "patched:  words, positions" in report
    stock_loss, patched_loss = figures(report, "final loss")
    assert patched_loss == pytest.approx(stock_loss, abs=0.01)
    assert patched_loss < figures(report, "first loss")[1] / 2
    assert max(figures(report, "gradient error vs float64")) < 1e-5
    assert re.search(r"embedding backward .* ms +(within noise|[\d.]+x) +[\d.]+ to [\d.]+", report)
    assert re.search(r"whole training step .* ms +too few steps\n", report)


@pytest.mark.parametrize(
    ("stock", "patched", "cells"),
    [
        ([1.9, 2.0, 2.1], [1.0] * 3, ["2.00x", "1.90 to 2.10"]),
        ([1.0] * 3, [1.9, 2.0, 2.1], ["0.50x", "0.48 to 0.53"]),
        ([0.9, 1.1, 1.3], [1.0] * 3, ["within noise", "0.90 to 1.30"]),
        ([0.7, 0.9, 1.1], [1.0] * 3, ["within noise", "0.70 to 1.10"]),
        ([1.002] * 3, [1.0] * 3, ["within noise", "1.00 to 1.00"]),
        ([1.1, 2.2, 5.5], [1.0, 2.0, 5.0], ["1.10x", "1.10 to 1.10"]),
    ],
    ids=["faster", "slower", "noisy gain", "noisy loss", "too small to show", "shared drift"],
)
def test_speed_up_is_claimed_only_beyond_the_noise(stock, patched, cells):
    assert describe_speed_up(stock * MIN_ROUNDS, patched * MIN_ROUNDS) == cells


def test_few_rounds_claim_nothing():
    rounds = MIN_ROUNDS - 1
    assert describe_speed_up([9.0] * rounds, [1.0] * rounds) == ["too few steps"]


def test_ctrl_c_is_quiet(text_file):
    command = [sys.executable, "-m", "torch_ops.demo", text_file, "--steps", "9999"]
    with subprocess.Popen(
        [*command, "--device", "cpu"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        try:
            assert demo.stdout.readline().startswith("text:")
            demo.send_signal(signal.SIGINT)
            _, errors = demo.communicate(timeout=60)
        finally:
            demo.kill()
    assert demo.returncode == -signal.SIGINT
    assert "Traceback" not in errors


def test_command_runs_on_its_default_text():
    command = [sys.executable, "-m", "torch_ops.demo", "--steps", "1", "--batch-size", "1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "Python's language reference" in result.stdout
    assert len(figures(result.stdout, "final loss")) == 2
    assert len(figures(result.stdout, "forward and backward")) >= 2
    assert figures(result.stdout, "different gradients in 31 runs")[1] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"\x7fELF\x02\x01\x00\x00", "is binary"),
        (TEXT.encode("latin-1"), "is not UTF-8"),
        (TEXT.encode("utf-16"), "is not UTF-8"),
    ],
    ids=["empty", "blank", "binary", "latin-1", "utf-16"],
)
def test_bad_file_among_good_ones(tmp_path, text_file, content, cause):
    bad = tmp_path / "bad.txt"
    bad.write_bytes(content)
    assert error_of(text_file, bad).startswith(f"error: {bad}: {cause}")


def test_missing_file(tmp_path):
    missing = tmp_path / "missing.txt"
    assert error_of(missing) == f"error: {missing}: No such file or directory"


def test_unreadable_file(text_file, monkeypatch):
    def deny(path, **_):  # File modes would not stop root.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))

    monkeypatch.setattr(Path, "read_text", deny)
    assert error_of(text_file) == f"error: {text_file}: Permission denied"


def test_directory_without_text(tmp_path):
    assert error_of(tmp_path) == f"error: {tmp_path}: is a directory with no .txt files"


def test_shortest_text(text_file, capsys):
    text_file.write_text("word " * (WINDOW - 1))
    assert error_of(text_file).startswith(f"error: {text_file}: too short")
    text_file.write_text("word " * WINDOW)
    main([str(text_file), "--steps", "1", "--batch-size", "1"])
    assert "final loss" in capsys.readouterr().out


@pytest.mark.parametrize("steps", ["0", "-3", "many"])
def test_steps_must_be_positive(steps, capsys):
    with pytest.raises(SystemExit):
        main(["--steps", steps])
    assert "--steps: must be a positive integer" in capsys.readouterr().err


def test_cuda_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "needs a GPU" in error_of("--device", "cuda")


def test_file_saved_on_windows_reads_the_same(tmp_path, text_file):
    windows = tmp_path / "windows.txt"
    windows.write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert torch.equal(load_corpus([windows], 1).ids, load_corpus([text_file], 1).ids)


def test_decomposed_accents_read_the_same(text_file):
    text_file.write_text("caf\u00e9 cafe\u0301", encoding="utf-8")
    assert load_corpus([text_file], 1).ids.tolist() == [1, 1]


def test_folder_is_its_text_files_in_order(tmp_path):
    for name, text in {"b.txt": "two two", "a.txt": "one", "notes.md": "skipped"}.items():
        (tmp_path / name).write_text(text)
    assert load_corpus([tmp_path], 1).ids.tolist() == [2, 1, 1]


def test_rare_words_share_an_id(text_file):
    text_file.write_text(" ".join(map(str, range(MAX_VOCABULARY + 9))))
    corpus = load_corpus([text_file], 1)
    assert corpus.vocabulary_size == MAX_VOCABULARY == corpus.ids.max() + 1
    assert (corpus.ids == RARE_WORD_ID).sum() == 10


def test_model_cannot_see_the_word_it_predicts():
    model = LanguageModel(vocabulary_size=5)
    vectors = torch.randn(1, CONTEXT, WIDTH, requires_grad=True)
    only_first_target = torch.tensor([[1] + [-100] * (CONTEXT - 1)])
    model.loss(vectors, only_first_target).backward()
    assert vectors.grad[0, 0].any()
    assert not vectors.grad[0, 1:].any()


def test_error_shows_a_small_wrong_row():
    exact = torch.tensor([[1e6], [1e-3], [0.0]], dtype=torch.float64)
    assert worst_row_error(torch.tensor([[1e6], [2e-3], [0.0]]), exact) == pytest.approx(1.0)


def test_timed_jobs_swap_places_but_keep_their_times(monkeypatch):
    work = []
    monkeypatch.setattr("time.perf_counter", lambda: sum(work))
    jobs = [lambda: work.append(1), lambda: work.append(5)]
    assert time_rounds(jobs, range(3), torch.device("cpu")) == [[1, 1, 1], [5, 5, 5]]
    assert work == [1, 5, 5, 1, 1, 5]
