"""Compare PyTorch without and with gpuops: a graph network, and then a small language model.

If you give files, only the language model runs.
"""

import argparse
import copy
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

import torch_ops
from torch_ops._library import can_use_gpu
from torch_ops._text_files import TextError
from torch_ops.demo.backward import measure_backward
from torch_ops.demo.graph import compare_graph_steps
from torch_ops.demo.model import CONTEXT, WIDTH, LanguageModel
from torch_ops.demo.report import format_report
from torch_ops.demo.text import load_corpus
from torch_ops.demo.training import WINDOW, draw_batches, train
from torch_ops.word2vec.interrupts import quiet_interrupts

DEFAULT_STEPS = 150
DEFAULT_BATCH_SIZE = {"cpu": 8, "cuda": 256}  # A batch that suits two cores leaves a GPU idle.


def main(argv: Sequence[str] | None = None) -> None:
    with quiet_interrupts():
        options = _parse_options(argv)
        if not options.files:
            print(compare_graph_steps(torch.device(options.device)), end="\n\n", flush=True)
        _compare_models(options)


def _compare_models(options: argparse.Namespace) -> None:
    try:
        corpus = load_corpus(options.files, min_tokens=WINDOW)
    except TextError as error:
        sys.exit(f"error: {error}")

    torch.manual_seed(0)
    batch_size = options.batch_size or DEFAULT_BATCH_SIZE[options.device]
    batches = draw_batches(corpus.ids, options.steps, batch_size).to(options.device)
    stock = LanguageModel(corpus.vocabulary_size).to(options.device)
    patched = copy.deepcopy(stock)
    patched_names = torch_ops.patch(patched)

    device_name = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"text:     {corpus.source} ({len(corpus.ids):,} tokens)")
    print(f"model:    a float32 transformer with a {corpus.vocabulary_size:,} x {WIDTH} word table")
    print(f"patched:  {', '.join(patched_names)}")
    print(f"training: {options.steps} steps of {batch_size * CONTEXT:,} tokens on {device_name}")
    print(flush=True)

    training = train([stock, patched], batches)
    backward = measure_backward([stock, patched], batches[-1])
    print(format_report(training, backward))


def _parse_options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m torch_ops.demo", description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        help="UTF-8 text files, or folders of .txt files (default: Python's language reference)",
    )
    parser.add_argument(
        "--steps",
        type=_positive_int,
        default=DEFAULT_STEPS,
        help="training steps for each language model (default: %(default)s)",
    )
    parser.add_argument(
        "--batch-size",
        type=_positive_int,
        help="sequences a step (default: {cpu} on the CPU, {cuda} on a GPU)".format_map(
            DEFAULT_BATCH_SIZE
        ),
    )
    parser.add_argument(
        "--device",
        choices=list(DEFAULT_BATCH_SIZE),
        default="cuda" if can_use_gpu() else "cpu",
        help="where to train (default here: %(default)s)",
    )
    options = parser.parse_args(argv)
    if options.device == "cuda" and not can_use_gpu():
        sys.exit("error: --device cuda needs a GPU and a CUDA build; see `python -m torch_ops`")
    return options


def _positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a positive integer, but got {text!r}")
    return int(text)


if __name__ == "__main__":
    main()
