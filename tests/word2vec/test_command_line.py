"""`python -m torch_ops.word2vec` on files as people save them."""

import bz2
import gzip
import lzma
import os
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from torch_ops._text_files import TextFiles
from torch_ops.word2vec import KeyedVectors, Word2Vec
from torch_ops.word2vec.__main__ import main
from torch_ops.word2vec.text import read_sentences

TEXT = "The caf\u00e9 isn't open.\nIs the bar open?\n" * 6
WORDS = ["the", "open", "caf\u00e9", "isn't", "is", "bar"]
ROOT = Path(__file__).parents[2]
OTHER_VECTORS = b"1 2\nold 0 1\n"


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture
def refusal(monkeypatch):
    """The message of a command that must stop before it trains."""
    monkeypatch.setattr(Word2Vec, "train", lambda self: pytest.fail("trained"))

    def refuse(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code

    return refuse


def words_in(path):
    return KeyedVectors.load_word2vec_format(path, device="cpu").index_to_key


def run(*arguments):
    main([*map(str, arguments), "--vector-size", "4"])


def sentences_of(path, tokenized=False):
    return [list(sentence) for sentence in read_sentences(TextFiles([path]), tokenized=tokenized)]


def test_module_trains_on_a_folder_with_a_progress_bar(text, tmp_path):
    output = tmp_path / "out.vec"
    command = [sys.executable, "-m", "torch_ops.word2vec", tmp_path, "-o", output, "--sg", "1"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "training: 100%" in result.stderr
    assert "wrote 6 vectors of width 100" in result.stderr
    assert words_in(output) == WORDS


def test_one_huge_line_trains_whole(device, text, tmp_path, capsys):
    text.write_text(TEXT.replace("\n", " ") * 500 + "last " * 5, encoding="utf-8")
    output = tmp_path / "out.vec"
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
        ("v.zip", "vectors are not written as .zip"),
        ("text.txt", "is also an input"),
        ("link", "is also an input"),
        ("novel", "exists and holds no word vectors"),
        ("notes", "exists and holds no word vectors"),
    ],
)
def test_bad_output_is_found_before_training(refusal, text, tmp_path, output, cause):
    (tmp_path / "link").symlink_to(text)
    (tmp_path / "novel").write_text("Chapter 1")
    (tmp_path / "notes").write_text("2020 2\nNotes\nof my old diary, which I want to keep\n")
    assert f"{tmp_path / output}: {cause}" in refusal(text, "-o", tmp_path / output, "--overwrite")
    assert text.read_text(encoding="utf-8") == TEXT
    assert (tmp_path / "novel").read_text() == "Chapter 1"


@pytest.mark.parametrize("name", ["new/", "new/.", "text.txt/"])
def test_a_folders_name_is_no_output(refusal, text, tmp_path, name):
    assert refusal(text, "-o", f"{tmp_path}/{name}") == f"error: {tmp_path}/{name}: Is a directory"
    assert list(tmp_path.iterdir()) == [text]


def test_each_output_has_the_format_of_its_name(text, tmp_path, capsysbinary, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(text, "-o", "-", "-o", "v.vec.gz", "-o", "v.bin", "-o", "m.pt")
    printed = capsysbinary.readouterr().out
    assert printed.startswith(b"6 4\nthe ")
    assert gzip.decompress(Path("v.vec.gz").read_bytes()) == printed
    assert len(Path("v.bin").read_bytes()) == 4 + sum(len(w.encode()) + 18 for w in WORDS)
    expected = KeyedVectors.load_word2vec_format("v.vec.gz").vectors
    assert KeyedVectors.load_word2vec_format("v.bin").vectors.equal(expected)
    assert Word2Vec.load("m.pt").wv.vectors.equal(expected)
    assert sorted(os.listdir()) == ["m.pt", "text.txt", "v.bin", "v.vec.gz"]


@pytest.mark.parametrize("name", ["v.vec", "v.bin", "v.vec.gz", "m.pt"])
def test_an_output_is_kept_unless_asked(text, tmp_path, name):
    output = tmp_path / name
    output.write_bytes(OTHER_VECTORS)
    for _ in ("from elsewhere", "our own"):
        before = output.read_bytes()
        with pytest.raises(SystemExit, match="exists; pass --overwrite"):
            run(text, "-o", output)
        assert output.read_bytes() == before
        run(text, "-o", output, "--overwrite", "--seed", len(before))
        assert output.read_bytes() != before


def test_an_empty_output_needs_no_asking(text, tmp_path):
    (tmp_path / "v").touch()
    run(text, "-o", tmp_path / "v")
    assert words_in(tmp_path / "v") == WORDS


def test_an_output_that_appears_during_training_loses_neither(text, tmp_path, monkeypatch):
    output = tmp_path / "v.vec"
    monkeypatch.setattr(Word2Vec, "train", lambda self: output.write_bytes(OTHER_VECTORS))
    with pytest.raises(SystemExit, match="appeared during training") as stop:
        run(text, "-o", output)
    assert output.read_bytes() == OTHER_VECTORS
    assert words_in(stop.value.code.split("wrote ")[1]) == WORDS


def test_vectors_among_the_inputs_are_not_trained_on(text, tmp_path):
    for name in ("v.txt", "v.gz", "v.bin.gz", "m.pt.gz", "v.txt"):
        run(tmp_path, "-o", tmp_path / name, "--min-count", "1", "--overwrite")
    assert words_in(tmp_path / "v.txt") == WORDS


def test_ids_that_begin_like_vectors_are_text(refusal, text):
    text.write_text("9 2\n5 7 9\n1 2 3\n4 5\n")
    assert sentences_of(text)[0] == ["9", "2"]
    assert "is also an input" in refusal(text, "-o", text, "--overwrite")


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_compressed_text_is_read_or_its_damage_named(refusal, text, tmp_path, suffix, module):
    packed = tmp_path / f"text8{suffix}"
    content = module.compress(("\ufeff" + TEXT.replace("\n", "\r")).encode())
    packed.write_bytes(content)
    assert sentences_of(packed) == sentences_of(text)
    for damaged in (content[:-9], content[:20] + bytes(20) + content[40:], TEXT.encode()):
        packed.write_bytes(damaged)
        assert f"{packed}: is not a whole {suffix} file" in refusal(packed, "-o", tmp_path / "v")


@pytest.mark.parametrize("name", ["novels.zip", "novels.tar.gz"])
def test_an_archive_is_named_as_one(refusal, tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4\xff")
    assert "archive; unpack it first" in refusal(tmp_path / name, "-o", tmp_path / "v")


def test_a_folder_is_read_to_any_depth_and_says_what_it_left_out(tmp_path, capsys):
    files = {
        "a.txt": b"one one",
        "a.txt.gz": gzip.compress(b"one one"),
        "blank.txt": b"\n",
        "cover.jpg": b"\xff\xd8",
        "more.txt/deep/b.TXT": b"two two",
        "news.2020.en.gz": gzip.compress(b"three three"),
        "rows.json.bz2": bz2.compress(b'{"a": 1}'),
        "._a.txt": b"\0\5\x16\7\xff",
        ".ipynb_checkpoints/a.txt": b"hidden hidden",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / ".#a.txt").symlink_to("nowhere")
    (tmp_path / "more.txt/up").symlink_to(tmp_path)
    run(tmp_path, "-o", tmp_path / "v.vec", "--min-count", "1")
    assert words_in(tmp_path / "v.vec") == ["one", "two", "three"]
    report = capsys.readouterr().err
    assert "from 6 words" in report
    assert report.count("left out") == 4
    for name in ("a.txt.gz", "blank.txt", "cover.jpg", "rows.json.bz2"):
        assert f"left out {tmp_path / name}" in report


@pytest.mark.parametrize(
    "word",
    [
        "\u0dc1\u0dca\u200d\u0dbb\u0dd3",
        "\u0645\u06cc\u200c\u0631\u0648\u0645",
        "\u0d05\u0d35\u0d28\u0d4d\u200d",
        "\u182c\u1820\u1837\u180e\u1820",
    ],
    ids=["Sinhala", "Persian", "Malayalam", "Mongolian"],
)
def test_joiners_stay_in_words_and_make_none(text, word):
    emoji = "\u2764\ufe0f\u200d\U0001f525"
    text.write_text(f"{word}, {emoji} \u200f{word} {emoji}end", encoding="utf-8")
    assert sentences_of(text) == [[word, word, "end"]]


def test_resume_trains_a_saved_model_on_new_words(device, text, tmp_path):
    model = tmp_path / "m.pt"
    run(text, "-o", model, "--sg", "1", "--sample", "0", "--device", device)
    before = Word2Vec.load(model).wv
    text.write_text("the new bar\n" * 6)
    resume = [text, "--resume", model, "-o", model, "--overwrite", "--device", device]
    with pytest.raises(SystemExit, match="has sg=1, which --resume cannot change to 0"):
        run(*resume, "--sg", "0")
    with pytest.raises(SystemExit, match="epochs must be at least 1"):
        run(*resume, "--epochs", "0")
    run(*resume, "--epochs", "50")
    after = Word2Vec.load(model)
    assert (after.sg, after.epochs, after.wv.index_to_key) == (1, 50, [*WORDS, "new"])
    assert after.wv["open"].equal(before["open"])
    assert not after.wv["bar"].equal(before["bar"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_ends_it_quietly_and_leaves_nothing(text, tmp_path, number):
    output = tmp_path / "v.vec"
    output.write_bytes(OTHER_VECTORS)
    program = f"""
import signal
from torch_ops.word2vec import __main__, keyed_vectors
signal.signal({number}, signal.default_int_handler if {number} == signal.SIGINT else signal.SIG_DFL)
keyed_vectors.write_vectors = lambda *_, binary: signal.raise_signal({number})
__main__.main()
"""
    command = [sys.executable, "-c", program, text, "-o", output, "--overwrite", "-q"]
    result = subprocess.run([*command, "--device", "cpu"], cwd=ROOT, capture_output=True)
    assert (result.returncode, result.stderr) == (-number, b"")
    assert sorted(tmp_path.iterdir()) == [text, output]
    assert output.read_bytes() == OTHER_VECTORS


def test_it_reads_a_pipe_and_ends_quietly_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "torch_ops.word2vec", "-", "-o", "-", "-q", "--device", "cpu"]
    with open(writer, "wb") as closed:
        result = subprocess.run(
            command, cwd=ROOT, input=TEXT.encode(), stdout=closed, stderr=subprocess.PIPE
        )
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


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
