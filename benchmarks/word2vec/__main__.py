"""Trains word2vec with gpuops and with gensim, and compares their speed and analogy accuracy."""

import argparse
import importlib.metadata
import itertools
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from benchmarks.suite import OURS
from benchmarks.word2vec.analogies import read_questions
from benchmarks.word2vec.comparison import (
    ALL_CORES,
    CONTENDERS,
    MODES,
    PEERS,
    SEEDS,
    SETTINGS,
    Result,
    measure,
)
from benchmarks.word2vec.report import as_markdown
from benchmarks.word2vec.text import read_sentences


def main(argv: Sequence[str] | None = None) -> None:
    """A missed target is only reported."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; use --device cpu")
    if options.workers < 1:
        parser.error(f"--workers must be at least 1, not {options.workers}")
    try:
        print(_compare(options))
    except importlib.metadata.PackageNotFoundError:
        parser.error(f"gensim is not installed; install it, or pass --contenders {OURS}")
    except (OSError, ValueError) as error:
        parser.error(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.word2vec", description=__doc__)
    parser.add_argument("text", type=Path, metavar="TEXT_FOLDER", help="holds UTF-8 .txt files")
    parser.add_argument(
        "questions", type=Path, metavar="QUESTIONS_FILE", help="such as questions-words.txt"
    )
    for name, choices in ("modes", list(MODES)), ("contenders", CONTENDERS):
        parser.add_argument(
            f"--{name}", nargs="+", choices=choices, default=choices, help="(default: all)"
        )
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS, help="(default: 1 2 3)")
    parser.add_argument(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda" if torch.cuda.is_available() else "cpu",
        help="where gpuops trains (default: cuda if present)",
    )
    parser.add_argument(
        "--workers", type=int, default=ALL_CORES, help="gensim's threads (default: one a core)"
    )
    parser.add_argument(
        "--json",
        type=Path,
        default=Path("build/benchmarks/word2vec.json"),
        help="where to write every run's figures (default: %(default)s)",
    )
    return parser


def _compare(options: argparse.Namespace) -> str:
    """Saves after each contender, so an interrupted run keeps its figures."""
    sentences, questions = read_sentences(options.text), read_questions(options.questions)
    device = torch.device(options.device)
    setting = _setting(options, device, sum(map(len, sentences)))
    options.json.parent.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    for mode, contender in itertools.product(options.modes, options.contenders):
        print(f"Measuring {mode} with {contender}", file=sys.stderr, flush=True)
        result = measure(
            contender,
            mode,
            sentences,
            questions,
            device,
            seeds=options.seeds,
            workers=options.workers,
        )
        results.append(result)
        saved = {"setting": setting, "results": [asdict(result) for result in results]}
        options.json.write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")
    print(f"Wrote {options.json}", file=sys.stderr)
    return as_markdown(setting, results)


def _setting(options: argparse.Namespace, device: torch.device, words: int) -> str:
    parts = [f"{words:,} words", ", ".join(f"{name}={value}" for name, value in SETTINGS.items())]
    if OURS in options.contenders:
        place = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
        parts.append(f"{OURS} on {place}, torch {torch.__version__}")
    if PEERS.keys() & options.contenders:
        version = importlib.metadata.version("gensim")
        parts.append(f"gensim {version} with {options.workers} threads on {ALL_CORES} cores")
    return "; ".join(parts) + "."


if __name__ == "__main__":
    main()
