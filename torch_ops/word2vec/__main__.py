"""Train word vectors on text files, and write them in the format that the output's name says."""

import argparse
import inspect
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from torch_ops._text_files import TextError, TextFiles
from torch_ops.word2vec.destinations import check_destination, write_destination
from torch_ops.word2vec.interrupts import quiet_interrupts
from torch_ops.word2vec.model import NoContextWarning, Word2Vec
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
# The others shaped a saved model's tables, or how its examples are drawn.
OPTIONS_OF_A_RUN = ("min_count", "max_final_vocab", "alpha", "min_alpha", "epochs", "seed")
MOST_FILES_NAMED = 5


def main(argv: Sequence[str] | None = None) -> None:
    options = _parse_options(argv)
    try:
        with quiet_interrupts():
            _run(options)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
    except NoContextWarning as warning:
        sys.exit(f"error: {warning}. A line is a sentence, so put several words on each.")
    except (TextError, ValueError) as error:
        sys.exit(f"error: {error}")


def _run(options: argparse.Namespace) -> None:
    model = _make_model(options)
    texts = TextFiles(options.files)
    for output in options.output:
        check_destination(output, texts.files, overwrite=options.overwrite)
    try:
        sentences = read_sentences(texts, tokenized=options.tokenized)
        model.build_vocab(sentences, update=options.resume is not None)
    finally:  # What was left out may be why there are no words.
        if not options.quiet:
            _report_left_out(texts.left_out)
    with warnings.catch_warnings():
        warnings.simplefilter("error", NoContextWarning)
        model.train()
    written = [
        write_destination(name, model, overwrite=options.overwrite) for name in options.output
    ]
    if not options.quiet:
        print(
            f"wrote {len(model.wv):,} vectors of width {model.vector_size} to "
            f"{' and '.join(written)}, from {model.corpus_total_words:,} words on {model.device}",
            file=sys.stderr,
        )
    for wanted, used in zip(options.output, written, strict=True):
        if used != wanted:
            raise ValueError(f"{wanted}: appeared during training and is kept; wrote {used}")


def _make_model(options: argparse.Namespace) -> Word2Vec:
    names = (*MODEL_OPTIONS, "shrink_windows")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    if options.resume is None:
        return Word2Vec(**given, device=options.device, progress=not options.quiet)
    model = Word2Vec.load(options.resume, device=options.device, progress=not options.quiet)
    for name, value in given.items():
        if name in OPTIONS_OF_A_RUN:
            Word2Vec(**{name: value}, device="cpu")  # It checks the value.
            setattr(model, name, value)
        elif value != getattr(model, name):
            raise ValueError(
                f"{options.resume}: has {name}={getattr(model, name)}, "
                f"which --resume cannot change to {value}"
            )
    return model


def _report_left_out(reasons: dict[Path, str]) -> None:
    for file, reason in list(reasons.items())[:MOST_FILES_NAMED]:
        print(f"left out {file}: {reason}", file=sys.stderr)
    if len(reasons) > MOST_FILES_NAMED:
        print(f"left out {len(reasons) - MOST_FILES_NAMED:,} more", file=sys.stderr)


def _parse_options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m torch_ops.word2vec", description=__doc__)
    parser.add_argument(
        "files",
        nargs="+",
        type=lambda name: Path("/dev/stdin" if name == "-" else name),
        help="UTF-8 text files, plain or .gz, .bz2 or .xz; folders of them; or - for standard "
        "input. A line is a sentence.",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        required=True,
        metavar="FILE",
        help="text vectors, or binary ones if it ends in .bin, or the whole model if in .pt; add "
        ".gz, .bz2 or .xz to compress; - is standard output. May be given several times.",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an output that holds vectors or a model"
    )
    parser.add_argument(
        "--resume", metavar="MODEL", help="train a saved model further, adding the text's new words"
    )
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
            metavar="N" if kind is int else "X",
            help=f"{meaning} (default: {parameters[name].default})",
        )
    parser.add_argument(
        "--no-shrink-windows",
        dest="shrink_windows",
        action="store_false",
        default=None,
        help="always use the whole window",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], help="where to train (default: a GPU if there is one)"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")
    options = parser.parse_args(argv)
    options.output = list({Path(name).resolve(): name for name in options.output}.values())
    return options


if __name__ == "__main__":
    main()
