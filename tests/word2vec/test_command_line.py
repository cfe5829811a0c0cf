"""`python -m torch_ops.word2vec` on files as people save them."""

import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from torch_ops.word2vec import Word2Vec
from torch_ops.word2vec.__main__ import main
from torch_ops.word2vec.text import read_sentences

TEXT = "The caf\u00e9 isn't open.\nIs the bar open?\n" * 6
WORDS = ["the", "open", "caf\u00e9", "isn't", "is", "bar"]


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture
def refusal(monkeypatch):
    """The message of a command that must stop before it trains."""
    monkeypatch.setattr(Word2Vec, "train", lambda self: pytest.fail("trained"))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code

    return run


def words_in(path):
    return [line.split(" ")[0] for line in path.read_text(encoding="utf-8").splitlines()[1:]]


def sentences_of(path, tokenized=False):
    return [list(sentence) for sentence in read_sentences([path], tokenized=tokenized)]


def test_module_trains_on_a_folder_with_a_progress_bar(text, tmp_path):
    output = tmp_path / "out.vec"
    command = [sys.executable, "-m", "torch_ops.word2vec", tmp_path, "-o", output, "--sg", "1"]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert "training: 100%" in result.stderr
    assert "wrote 6 vectors of width 100" in result.stderr
    assert words_in(output) == WORDS


def test_one_huge_line_trains_whole_and_replaces_earlier_vectors(device, text, tmp_path, capsys):
    text.write_text(TEXT.replace("\n", " ") * 500 + "last " * 5, encoding="utf-8")
    output = tmp_path / "out.vec"
    output.write_text("1 1\nold 0\n")
    main([str(text), "-o", str(output), "--device", device, "--vector-size", "4", "-q"])
    assert words_in(output) == [*WORDS, "last"]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("tokenized", [False, True])
@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + TEXT,
        TEXT.replace("Is", "\ufeffIs"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\u00a0"),
        TEXT.replace(" ", "\t\u3000\x1f"),
    ],
    ids=["bom", "joined boms", "crlf", "cr", "no-break space", "odd spaces"],
)
def test_ways_of_saving_give_the_same_sentences(text, variant, tokenized):
    expected = sentences_of(text, tokenized)
    text.write_bytes(variant.encode())
    assert sentences_of(text, tokenized) == expected


def test_words_survive_typography_and_combining_marks(text):
    hindi = "\u0939\u093f\u0902\u0926\u0940"
    line = f"'_Very_' Caf\u00e9--isn\u2019t hy\u00adphen {hindi}"
    text.write_text(unicodedata.normalize("NFD", line), encoding="utf-8")
    assert sentences_of(text) == [["very", "caf\u00e9", "isn't", "hyphen", hindi]]
    text.write_text("New_York C++ .")
    assert sentences_of(text, tokenized=True) == [["New_York", "C++", "."]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "text.txt: is empty"),
        (TEXT.encode("utf-16"), "text.txt: is not UTF-8"),
        (TEXT.encode("latin-1"), "text.txt: is not UTF-8"),
        ("plain".encode("utf-16-le"), "text.txt: is binary"),
        (b"... !", "hold no words"),
        (b"all rare words", "no word is frequent enough for min_count=5"),
    ],
    ids=["empty", "utf-16", "latin-1", "utf-16 without a bom", "no words", "rare words"],
)
def test_unusable_text_is_explained(refusal, text, tmp_path, content, cause):
    text.write_bytes(content)
    assert cause in refusal(text, "-o", tmp_path / "out.vec")
    assert list(tmp_path.iterdir()) == [text]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("missing/out.vec", "No such file"),
        ("text.txt/out.vec", "Not a directory"),
        (".", "Is a directory"),
        ("text.txt", "is also an input"),
        ("link", "is also an input"),
        ("novel", "exists and holds no word vectors"),
        ("notes", "exists and holds no word vectors"),
    ],
)
def test_bad_output_is_found_before_training(refusal, text, tmp_path, output, cause):
    (tmp_path / "link").symlink_to(text)
    (tmp_path / "novel").write_text("Chapter 1")
    (tmp_path / "notes").write_text("2020 2\nmy old notes\n")
    assert f"{tmp_path / output}: {cause}" in refusal(text, "-o", tmp_path / output)
    assert text.read_text(encoding="utf-8") == TEXT
    assert (tmp_path / "novel").read_text() == "Chapter 1"


def test_output_that_the_next_run_would_read_is_refused(refusal, text, tmp_path):
    assert "would be read as text" in refusal(tmp_path, "-o", tmp_path / "vectors.TXT")


def test_a_folders_hidden_files_and_subfolders_are_left_out(text, tmp_path):
    (tmp_path / "._text.txt").write_bytes(b"\0\5\x16\7\xff")
    (tmp_path / ".#text.txt").symlink_to("nowhere")
    (tmp_path / "more.txt").mkdir()
    main([str(tmp_path), "-o", str(tmp_path / "out.vec"), "-q"])
    assert words_in(tmp_path / "out.vec") == WORDS


def test_one_word_a_line_writes_no_untrained_vectors(text, tmp_path):
    text.write_text(TEXT.replace(" ", "\n"), encoding="utf-8")
    with pytest.raises(SystemExit, match="A line is a sentence"):
        main([str(text), "-o", str(tmp_path / "out.vec"), "-q"])
    assert list(tmp_path.iterdir()) == [text]


def test_missing_input_and_bad_option_are_named(refusal, text, tmp_path):
    output = tmp_path / "out.vec"
    assert "gone.txt: No such file" in refusal(tmp_path / "gone.txt", "-o", output)
    assert "window must be at least 1" in refusal(text, "-o", output, "--window", "0")


def test_diverged_vectors_are_not_written(text, tmp_path):
    with pytest.raises(SystemExit, match="training diverged"):
        main([str(text), "-o", str(tmp_path / "out.vec"), "--alpha", "1e30", "--sample", "0"])
    assert list(tmp_path.iterdir()) == [text]
