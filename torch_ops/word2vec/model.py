"""The trainer: options, tables, and the loop over epochs and chunks."""

import inspect
import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import torch
from torch import Tensor
from tqdm import tqdm

from torch_ops.word2vec.checks import choose_device, integer, number
from torch_ops.word2vec.corpus import Corpus, Scan, Sentences
from torch_ops.word2vec.divergence import DivergenceGuard
from torch_ops.word2vec.examples import Examples, Sampler, keep_probabilities
from torch_ops.word2vec.keyed_vectors import KeyedVectors
from torch_ops.word2vec.keys import Key
from torch_ops.word2vec.model_file import SavedModel, read_model, write_model
from torch_ops.word2vec.targets import Targets

MAX_VECTOR_SIZE = 4096  # word2vec_step_'s limit
CALLS_PER_CHUNK = 8  # A call has one rate. More calls would leave a GPU's warps too little each.
SEED_STEP = 0x9E3779B97F4A7C15  # Odd and large, so that neighbouring seeds share no stream.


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
        self.vector_size = integer("vector_size", vector_size, 1, MAX_VECTOR_SIZE)
        self.alpha = number("alpha", alpha, 0)
        self.window = integer("window", window, 1)
        self.min_count = integer("min_count", min_count, 0)
        self.sample = number("sample", sample, 0)
        self.seed = integer("seed", seed, 0)
        self.min_alpha = number("min_alpha", min_alpha, 0)
        self.sg = integer("sg", sg, 0, 1)
        self.hs = integer("hs", hs, 0, 1)
        self.negative = integer("negative", negative, 0)
        self.ns_exponent = number("ns_exponent", ns_exponent)
        self.epochs = integer("epochs", epochs, 1)
        self.shrink_windows = bool(shrink_windows)
        self.max_final_vocab = (
            None if max_final_vocab is None else integer("max_final_vocab", max_final_vocab, 1)
        )
        self.device = choose_device(device)
        self.progress = progress
        if not (hs or negative):
            raise ValueError("hs=0 with negative=0 leaves nothing to train: set one of them")

        self.wv = KeyedVectors([], torch.empty(0, self.vector_size, device=self.device))
        self.corpus_count = self.corpus_total_words = 0
        self._corpus: Corpus | None = None
        self._counts = torch.zeros(0, dtype=torch.int64)
        self._streams_used = 0
        if sentences is not None:
            self.build_vocab(sentences)
            self.train()

    def build_vocab(self, corpus_iterable: Sentences, *, update: bool = False) -> None:
        """Read the sentences once, keep them encoded on the device, and start the tables anew.

        With `update`, the known words keep their indices and vectors, and new ones follow them.
        """
        if update:
            self._require_vocabulary("build_vocab(update=True)")
        scan = Scan(corpus_iterable)
        limits = self.min_count, self.max_final_vocab
        if update:
            self._grow_tables(*scan.extend(self.wv.index_to_key, self._counts, *limits))
        else:
            self._streams_used = 0
            self._start_tables(*scan.vocabulary(*limits))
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

        Returns the words trained on and the words read, over all epochs. If training diverges,
        it raises a ValueError and puts the vectors back as they were.
        """
        self._require_vocabulary("train")
        epochs = integer("epochs", self.epochs if epochs is None else epochs, 1)
        first_rate = number("start_alpha", self.alpha if start_alpha is None else start_alpha, 0)
        last_rate = number("end_alpha", self.min_alpha if end_alpha is None else end_alpha, 0)
        corpus = self._corpus
        if corpus_iterable is not None:
            corpus = Scan(corpus_iterable).encode(self.wv.key_to_index, self.device)
        if corpus is None:
            raise RuntimeError("a saved model holds no text: give train the sentences")
        _warn_if_miscounted("total_examples", total_examples, corpus.raw_sentences)
        _warn_if_miscounted("total_words", total_words, corpus.raw_words)
        if not corpus.has_contexts():
            message = "no sentence has two words of the vocabulary, so there is nothing to learn"
            warnings.warn(message, NoContextWarning, stacklevel=2)

        total, done = epochs * len(corpus.words), 0

        def rate_at(position: float) -> float:
            return max(last_rate, first_rate + (last_rate - first_rate) * position / total)

        trained = torch.zeros((), dtype=torch.int64, device=self.device)
        self._start_random_stream()
        guard = DivergenceGuard([self.wv.vectors, self._w_out], max(first_rate, last_rate))
        with guard, _progress_bar(total, self.progress) as bar:
            for chunk in (chunk for _ in range(epochs) for chunk in self._sampler.chunks(corpus)):
                half_call = len(chunk) / (2 * CALLS_PER_CHUNK)
                rates = rate_at(done + half_call), rate_at(done + len(chunk) - half_call)
                trained += self._learn(self._sampler.draw(corpus, chunk), *rates, guard)
                done += len(chunk)
                if bar is not None:
                    bar.update(len(chunk))
            return int(trained), epochs * corpus.raw_words

    def save(self, fname: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write all that further training needs, but not the text. `Word2Vec.load` reads it."""
        self._require_vocabulary("save")
        # The attributes may have been assigned to, and the constructor makes them plain values.
        options = Word2Vec(**self._options(), device="cpu")._options()
        saved = SavedModel(
            options=options,
            keys=self.wv.index_to_key,
            counts=self._counts,
            w_in=self.wv.vectors,
            w_out=self._w_out,
            corpus_count=self.corpus_count,
            corpus_total_words=self.corpus_total_words,
            streams_used=self._streams_used,
        )
        write_model(fname, saved, overwrite=overwrite)

    @classmethod
    def load(
        cls,
        fname: str | os.PathLike[str],
        *,
        device: torch.device | str | None = None,
        progress: bool = False,
    ) -> "Word2Vec":
        """Read what `save` wrote on any device. No code in the file is run."""
        device = choose_device(device)
        saved = read_model(fname)
        model = cls(**saved.options, device=device, progress=progress)
        model._use_counts(saved.counts)
        model.wv = KeyedVectors(saved.keys, saved.w_in.to(device))
        model._w_out = saved.w_out.to(device)
        model.corpus_count, model.corpus_total_words = saved.corpus_count, saved.corpus_total_words
        model._streams_used = saved.streams_used
        return model

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_counts" not in state:  # Release 0.1.0's pickles have the counts only in their text.
            words = (
                torch.zeros(0, dtype=torch.int64) if self._corpus is None else self._corpus.words
            )
            self._counts, self._streams_used = words.bincount().cpu(), 1

    def _options(self) -> dict[str, Any]:
        names = inspect.signature(Word2Vec).parameters
        unsaved = ("sentences", "device", "progress")
        return {name: getattr(self, name) for name in names if name not in unsaved}

    def _require_vocabulary(self, call: str) -> None:
        if not self.wv:
            raise RuntimeError(f"there is no vocabulary yet: call build_vocab before {call}")

    def _use_counts(self, counts: Tensor) -> None:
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
            generator=torch.Generator(self.device),
        )
        self._counts = counts

    def _start_random_stream(self) -> None:
        # A count can be saved for any device and any torch, which a generator's state cannot.
        self._sampler.generator.manual_seed((self.seed + self._streams_used * SEED_STEP) % 2**64)
        self._streams_used += 1

    def _start_tables(self, keys: list[Key], counts: Tensor) -> None:
        self._use_counts(counts)
        self._start_random_stream()
        self._w_out = torch.zeros(
            self._sampler.targets.rows, self.vector_size, dtype=torch.float32, device=self.device
        )
        w_in = self._w_out.new_empty(len(keys), self.vector_size)
        bound = 1 / self.vector_size
        self.wv = KeyedVectors(
            keys, w_in.uniform_(-bound, bound, generator=self._sampler.generator)
        )

    def _grow_tables(self, keys: list[Key], counts: Tensor) -> None:
        known, w_in, w_out = len(self.wv), self.wv.vectors, self._w_out
        self._start_tables(keys, counts)
        self.wv.vectors[:known] = w_in
        if self.negative:  # The tree's rows start again, as new counts make a new tree.
            self._w_out[:known] = w_out[:known]

    def _learn(
        self, examples: Examples, first_rate: float, last_rate: float, guard: DivergenceGuard
    ) -> Tensor:
        """Take the examples in equal calls, and return the number of their words."""
        rates = torch.linspace(first_rate, last_rate, CALLS_PER_CHUNK, device=self.device)
        size, losses = len(examples), []
        for call, rate in enumerate(rates.unbind()):
            part = slice(size * call // CALLS_PER_CHUNK, size * (call + 1) // CALLS_PER_CHUNK + 1)
            loss = torch.ops.gpuops.word2vec_step_(
                self.wv.vectors,
                self._w_out,
                examples.inputs,
                examples.input_offsets[part],
                examples.targets,
                examples.labels,
                examples.target_offsets[part],
                rate,
            )
            losses.append(loss)
        guard.record(losses, len(examples.targets))
        return examples.words


def _progress_bar(words: int, is_shown: bool) -> "AbstractContextManager[tqdm[NoReturn] | None]":
    # Even a disabled tqdm starts a thread and makes a lock between processes.
    if not is_shown:
        return nullcontext()
    return tqdm(total=words, desc="training", unit="word", unit_scale=True)


def _warn_if_miscounted(name: str, given: int | None, counted: int) -> None:
    if given is not None and given != counted:
        message = f"{name} is {given}, but the corpus has {counted}; the rate follows the corpus"
        warnings.warn(message, stacklevel=3)
