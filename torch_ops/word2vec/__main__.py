"""Train word vectors on text files, and write them in the word2vec text format."""

import argparse
import inspect
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from torch_ops._text_files import TextError, is_text_name, list_files
from torch_ops.word2vec.model import NoContextWarning, Word2Vec
from torch_ops.word2vec.output import check_writable
from torch_ops.word2vec.text import read_sentences

MODEL_OPTIONS = {
    "vector_size": (int, "the width of a vector"),
    "window": (int, "the farthest that a word's context reaches"),
    "min_count": (int, "drop rarer words"),
    "max_final_vocab": (int, "keep at most this many words"),
    "sg": (int, "1 for skip-gram, 0 for CBOW"),
    "hs": (int, "1 for hierarchical softmax"),
    "negative": (int, "negatives an example; 0 for none"),
    "ns_exponent": (float, "draw negatives by their count to this power"),
    "sample": (float, "thin out words above this share of the text; 0 keeps all"),
    "alpha": (float, "the first learning rate"),
    "min_alpha": (float, "the last learning rate"),
    "epochs": (int, "passes over the text"),
    "seed": (int, "of the first vectors and the examples"),
}
_START_OF_VECTORS = re.compile(rb"\d+ (?P<width>\d+)\r?\n\S+(?P<numbers>(?: [-+.\de]+)+) ?\r?\n")
_LONGEST_START = 1 << 20  # bytes


def main(argv: Sequence[str] | None = None) -> None:
    options = _parse_options(argv)
    try:
        _run(options)
    except OSError as error:
        sys.exit(f"error: {error.filename or options.output}: {error.strerror}")
    except NoContextWarning as warning:
        sys.exit(f"error: {warning}. A line is a sentence, so put several words on each.")
    except (TextError, ValueError) as error:
        sys.exit(f"error: {error}")


def _run(options: argparse.Namespace) -> None:
    model = Word2Vec(
        **{name: getattr(options, name) for name in MODEL_OPTIONS},
        shrink_windows=options.shrink_windows,
        device=options.device,
        progress=not options.quiet,
    )
    files = list_files(options.files)
    _check_output(options.output, files)
    _check_is_not_read_next_time(options.output, options.files)
    model.build_vocab(read_sentences(files, tokenized=options.tokenized))
    with warnings.catch_warnings():
        warnings.simplefilter("error", NoContextWarning)
        model.train()
    model.wv.save_word2vec_format(options.output)
    if not options.quiet:
        print(
            f"wrote {len(model.wv):,} vectors of width {model.vector_size} to {options.output}, "
            f"from {model.corpus_total_words:,} words on {model.device}",
            file=sys.stderr,
        )


def _check_output(output: Path, files: Sequence[Path]) -> None:
    check_writable(output)
    if not output.is_file():
        return
    if any(output.samefile(file) for file in files):
        raise ValueError(f"{output}: is also an input; choose another --output")
    # `--output *.txt` would otherwise destroy the first text.
    if output.stat().st_size > 0 and not _holds_vectors(output):
        raise ValueError(
            f"{output}: exists and holds no word vectors; remove it or choose another --output"
        )


def _holds_vectors(path: Path) -> bool:
    with path.open("rb") as file:
        start = _START_OF_VECTORS.match(file.read(_LONGEST_START))
    return start is not None and str(len(start["numbers"].split())).encode() == start["width"]


def _check_is_not_read_next_time(output: Path, inputs: Sequence[Path]) -> None:
    if is_text_name(output) and any(output.parent.samefile(path) for path in inputs):
        raise ValueError(
            f"{output}: would be read as text with the rest of its folder; "
            "end its name in .vec, or choose another folder"
        )


def _parse_options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m torch_ops.word2vec", description=__doc__)
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        help="UTF-8 text files, or folders of .txt files; a line is a sentence",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the file to write")
    parser.add_argument(
        "--tokenized",
        action="store_true",
        help="split at whitespace only, and keep case and punctuation",
    )
    parameters = inspect.signature(Word2Vec).parameters
    for name, (kind, meaning) in MODEL_OPTIONS.items():
        parser.add_argument(
            "--" + name.replace("_", "-"),
            type=kind,
            default=parameters[name].default,
            metavar="N" if kind is int else "X",
            help=f"{meaning} (default: %(default)s)",
        )
    parser.add_argument(
        "--no-shrink-windows",
        dest="shrink_windows",
        action="store_false",
        help="always use the whole window",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], help="where to train (default: a GPU if there is one)"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")
    return parser.parse_args(argv)


if __name__ == "__main__":
    main()
