"""Trains our word2vec or gensim's, and times the vocabulary and the training apart."""

import importlib
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.word2vec.text import Sentences


@dataclass(frozen=True)
class Trained:
    vectors: Tensor
    words: list[str]
    vocabulary_seconds: float
    training_seconds: float


def train_ours(sentences: Sentences, device: torch.device, **options: Any) -> Trained:
    from torch_ops.word2vec import Word2Vec  # Here, so that gensim runs without a built library.

    model = Word2Vec(device=device, **options)
    return _timed(model, lambda: model.build_vocab(sentences), model.train)


def train_gensim(sentences: Sentences, workers: int, **options: Any) -> Trained:
    """From lists in memory, which gensim's threads turn into ids while they hold the GIL."""
    return _train_gensim({"corpus_iterable": sentences}, workers=workers, **options)


def train_gensim_from_file(sentences: Sentences, workers: int, **options: Any) -> Trained:
    """From a `corpus_file`, which gensim's threads read without the GIL. Writing it is untimed."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sentences.txt")
        file.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
        return _train_gensim({"corpus_file": str(file)}, workers=workers, **options)


def _train_gensim(corpus: dict[str, Any], **options: Any) -> Trained:
    # By name, as gensim is optional and has no types.
    model = importlib.import_module("gensim.models").Word2Vec(**options)
    return _timed(
        model,
        lambda: model.build_vocab(**corpus),
        lambda: model.train(
            **corpus,
            total_examples=model.corpus_count,
            total_words=model.corpus_total_words,
            epochs=model.epochs,
        ),
    )


def _timed(model: Any, build_vocab: Callable[[], object], train: Callable[[], object]) -> Trained:
    start = _clock()
    build_vocab()
    built = _clock()
    train()
    trained = _clock()
    vectors, words = torch.as_tensor(model.wv.vectors), list(model.wv.index_to_key)
    return Trained(vectors, words, built - start, trained - built)


def _clock() -> float:
    """The time once the GPU, if it is in use, has finished its work."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
