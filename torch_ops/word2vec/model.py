"""The trainer: options, tables, and the loop over epochs and chunks."""

import math
import warnings
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral, Real
from typing import NoReturn

import torch
from torch import Tensor
from tqdm import tqdm

from torch_ops._library import can_use_gpu
from torch_ops.word2vec.corpus import Corpus, Scan, Sentences
from torch_ops.word2vec.examples import Examples, Sampler, keep_probabilities
from torch_ops.word2vec.keyed_vectors import KeyedVectors
from torch_ops.word2vec.targets import Targets

MAX_VECTOR_SIZE = 4096  # word2vec_step_'s limit
CALLS_PER_CHUNK = 8  # A call has one rate. More calls would leave a GPU's warps too little each.


class NoContextWarning(UserWarning):
    """Training has left the vectors as they were."""


class Word2Vec:
    """Skip-gram or CBOW, with negative sampling, hierarchical softmax or both.

    The options mean what gensim's do, but for `device`, which is the GPU if there is one, and
    `progress`, which shows a bar. Given `sentences`, it builds the vocabulary and trains.
    """

    def __init__(
        self,
        sentences: Sentences | None = None,
        *,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        sample: float = 1e-3,
        seed: int = 1,
        min_alpha: float = 1e-4,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        epochs: int = 5,
        shrink_windows: bool = True,
        max_final_vocab: int | None = None,
        device: torch.device | str | None = None,
        progress: bool = False,
    ) -> None:
        self.vector_size = _integer("vector_size", vector_size, 1, MAX_VECTOR_SIZE)
        self.alpha = _number("alpha", alpha, 0)
        self.window = _integer("window", window, 1)
        self.min_count = _integer("min_count", min_count, 0)
        self.sample = _number("sample", sample, 0)
        self.seed = _integer("seed", seed, 0)
        self.min_alpha = _number("min_alpha", min_alpha, 0)
        self.sg = _integer("sg", sg, 0, 1)
        self.hs = _integer("hs", hs, 0, 1)
        self.negative = _integer("negative", negative, 0)
        self.ns_exponent = _number("ns_exponent", ns_exponent)
        self.epochs = _integer("epochs", epochs, 1)
        self.shrink_windows = bool(shrink_windows)
        self.max_final_vocab = (
            None if max_final_vocab is None else _integer("max_final_vocab", max_final_vocab, 1)
        )
        self.device = _choose_device(device)
        self.progress = progress
        if not (hs or negative):
            raise ValueError("hs=0 with negative=0 leaves nothing to train: set one of them")

        self.wv = KeyedVectors([], torch.empty(0, self.vector_size, device=self.device))
        self.corpus_count = self.corpus_total_words = 0
        self._corpus: Corpus | None = None
        if sentences is not None:
            self.build_vocab(sentences)
            self.train()

    def build_vocab(self, corpus_iterable: Sentences) -> None:
        """Read the sentences once, keep them encoded on the device, and start the tables anew."""
        scan = Scan(corpus_iterable)
        keys, counts = scan.vocabulary(self.min_count, self.max_final_vocab)
        generator = torch.Generator(self.device).manual_seed(self.seed)
        targets = Targets(
            counts,
            hs=bool(self.hs),
            negative=self.negative,
            ns_exponent=self.ns_exponent,
            device=self.device,
        )
        self._sampler = Sampler(
            keep_probabilities(counts, self.sample).to(self.device),
            targets,
            self.window,
            self.shrink_windows,
            skip_gram=bool(self.sg),
            generator=generator,
        )
        self._w_out = torch.zeros(
            targets.rows, self.vector_size, dtype=torch.float32, device=self.device
        )
        w_in = self._w_out.new_empty(len(keys), self.vector_size)
        w_in.uniform_(-1 / self.vector_size, 1 / self.vector_size, generator=generator)
        self.wv = KeyedVectors(keys, w_in)
        self._corpus = scan.encode(self.wv.key_to_index, self.device)
        self.corpus_count = self._corpus.raw_sentences
        self.corpus_total_words = self._corpus.raw_words

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        *,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
    ) -> tuple[int, int]:
        """Train on these sentences or, given none, on those of `build_vocab`.

        Returns the words trained on and the words read, over all epochs.
        """
        if self._corpus is None:
            raise RuntimeError("there is no vocabulary yet: call build_vocab before train")
        epochs = _integer("epochs", self.epochs if epochs is None else epochs, 1)
        first_rate = _number("start_alpha", self.alpha if start_alpha is None else start_alpha, 0)
        last_rate = _number("end_alpha", self.min_alpha if end_alpha is None else end_alpha, 0)
        corpus = self._corpus
        if corpus_iterable is not None:
            corpus = Scan(corpus_iterable).encode(self.wv.key_to_index, self.device)
        _warn_if_miscounted("total_examples", total_examples, corpus.raw_sentences)
        _warn_if_miscounted("total_words", total_words, corpus.raw_words)
        if not corpus.has_contexts():
            message = "no sentence has two words of the vocabulary, so there is nothing to learn"
            warnings.warn(message, NoContextWarning, stacklevel=2)

        total, done = epochs * len(corpus.words), 0

        def rate_at(position: float) -> float:
            return max(last_rate, first_rate + (last_rate - first_rate) * position / total)

        trained = torch.zeros((), dtype=torch.int64, device=self.device)
        with _progress_bar(total, self.progress) as bar:
            for chunk in (chunk for _ in range(epochs) for chunk in self._sampler.chunks(corpus)):
                half_call = len(chunk) / (2 * CALLS_PER_CHUNK)
                rates = rate_at(done + half_call), rate_at(done + len(chunk) - half_call)
                trained += self._learn(self._sampler.draw(corpus, chunk), *rates)
                done += len(chunk)
                if bar is not None:
                    bar.update(len(chunk))
            if not self.wv.vectors.isfinite().all():
                raise ValueError(f"training diverged: try an alpha below {first_rate}")
            return int(trained), epochs * corpus.raw_words

    def _learn(self, examples: Examples, first_rate: float, last_rate: float) -> Tensor:
        """Take the examples in equal calls, and return the number of their words."""
        rates = torch.linspace(first_rate, last_rate, CALLS_PER_CHUNK, device=self.device)
        size = len(examples)
        for call, rate in enumerate(rates.unbind()):
            part = slice(size * call // CALLS_PER_CHUNK, size * (call + 1) // CALLS_PER_CHUNK + 1)
            torch.ops.gpuops.word2vec_step_(
                self.wv.vectors,
                self._w_out,
                examples.inputs,
                examples.input_offsets[part],
                examples.targets,
                examples.labels,
                examples.target_offsets[part],
                rate,
            )
        return examples.words


def _progress_bar(words: int, is_shown: bool) -> "AbstractContextManager[tqdm[NoReturn] | None]":
    # Even a disabled tqdm starts a thread and makes a lock between processes.
    if not is_shown:
        return nullcontext()
    return tqdm(total=words, desc="training", unit="word", unit_scale=True)


def _choose_device(device: torch.device | str | None) -> torch.device:
    chosen = torch.device(("cuda" if can_use_gpu() else "cpu") if device is None else device)
    if chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be cpu or cuda, but got {chosen}")
    if chosen.type == "cuda" and not can_use_gpu():
        raise ValueError("device cuda needs a GPU and a CUDA build; see `python -m torch_ops`")
    return torch.empty(0, device=chosen).device  # With its index, should the current GPU change.


def _integer(name: str, value: object, least: int, most: int = 2**63 - 2) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, but got {value}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most}, but got {value}")
    return int(value)


def _number(name: str, value: object, least: float = -math.inf) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but got {value}")
    if float(value) < least:
        raise ValueError(f"{name} must be at least {least}, but got {value}")
    return float(value)


def _warn_if_miscounted(name: str, given: int | None, counted: int) -> None:
    if given is not None and given != counted:
        message = f"{name} is {given}, but the corpus has {counted}; the rate follows the corpus"
        warnings.warn(message, stacklevel=3)
