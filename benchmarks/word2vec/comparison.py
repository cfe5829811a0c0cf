"""The settings that every contender gets, and one contender's figures over several seeds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from benchmarks.suite import OURS
from benchmarks.word2vec.analogies import Question, score
from benchmarks.word2vec.contenders import Trained, train_gensim, train_gensim_from_file, train_ours
from benchmarks.word2vec.text import Sentences

SETTINGS = {"vector_size": 128, "window": 5, "min_count": 5, "epochs": 5}
MODES = {
    "skip-gram": {"sg": 1, "hs": 0, "negative": 5},
    "skip-gram-hs": {"sg": 1, "hs": 1, "negative": 0},
    "cbow": {"sg": 0, "hs": 0, "negative": 5},
}
SEEDS = (1, 2, 3)
PEERS = {"gensim": train_gensim, "gensim-file": train_gensim_from_file}
CONTENDERS = (OURS, *PEERS)
ALL_CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Run:
    seed: int
    vocabulary_seconds: float
    training_seconds: float
    correct: int
    asked: int


@dataclass(frozen=True)
class Result:
    """One contender in one mode. Its figures are means over the runs."""

    mode: str
    contender: str
    # Of the text, before rare words are dropped and frequent ones subsampled, times the epochs.
    words: int
    runs: list[Run]

    @property
    def words_per_second(self) -> float:
        return fmean(self.words / run.training_seconds for run in self.runs)

    @property
    def words_per_second_with_vocabulary(self) -> float:
        return fmean(
            self.words / (run.vocabulary_seconds + run.training_seconds) for run in self.runs
        )

    @property
    def accuracies(self) -> list[float]:
        """Each run's, in percent."""
        return [100 * run.correct / run.asked for run in self.runs]

    @property
    def accuracy(self) -> float:
        return fmean(self.accuracies)


def measure(
    contender: str,
    mode: str,
    sentences: Sentences,
    questions: Sequence[Question],
    device: torch.device,
    *,
    seeds: Sequence[int] = SEEDS,
    workers: int = ALL_CORES,
    warm_up: bool = True,
    **overrides: Any,
) -> Result:
    """`device` is ours and `workers` is gensim's. `overrides` are options of `Word2Vec`."""
    options: dict[str, Any] = SETTINGS | MODES[mode] | overrides

    def train(seed: int) -> Trained:
        if contender == OURS:
            return train_ours(sentences, device, seed=seed, **options)
        return PEERS[contender](sentences, workers, seed=seed, **options)

    if warm_up and contender == OURS and device.type == "cuda":
        train(seeds[0])  # Loads the kernels and fills the allocator's cache.
    runs = []
    for seed in seeds:
        trained = train(seed)
        correct, asked = score(trained.vectors, trained.words, questions)
        runs.append(Run(seed, trained.vocabulary_seconds, trained.training_seconds, correct, asked))
    return Result(mode, contender, options["epochs"] * sum(map(len, sentences)), runs)
