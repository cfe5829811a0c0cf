"""Draw the examples of a chunk of text with a few large operations on its device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_ops.word2vec.corpus import NO_ID, Corpus
from torch_ops.word2vec.targets import Targets

MAX_CHUNK_WORDS = 1 << 20
# The ids that a chunk may draw, which bounds its memory whatever the window and the negatives.
# A GPU needs large chunks to hide the host's calls. The CPU is quicker on small ones.
MAX_CHUNK_IDS = {"cuda": 1 << 27, "cpu": 1 << 22}


@dataclass(frozen=True)
class Examples:
    """The lists that `word2vec_step_` takes, in text order."""

    inputs: Tensor
    input_offsets: Tensor
    targets: Tensor
    labels: Tensor
    target_offsets: Tensor
    words: Tensor  # 0-d: how many of the chunk's words survived subsampling

    def __len__(self) -> int:
        return len(self.input_offsets) - 1


def keep_probabilities(counts: Tensor, sample: float) -> Tensor:
    """The chance that subsampling keeps each word. A `sample` of 1 or more is a count."""
    if sample == 0:
        return torch.ones(len(counts))
    threshold = sample * int(counts.sum()) if sample < 1 else int(sample * (3 + math.sqrt(5)) / 2)
    rarity = threshold / counts.double()
    return (rarity.sqrt() + rarity).clamp(max=1).float()


@dataclass(frozen=True)
class Sampler:
    keep_probabilities: Tensor
    targets: Targets
    window: int
    shrink_windows: bool
    skip_gram: bool
    generator: torch.Generator

    def chunks(self, corpus: Corpus) -> Iterator[range]:
        """Nearly equal ranges that cover the corpus."""
        reach = self._reach(corpus)
        mean_context = min(2 * reach, self.window + 1) if self.shrink_windows else 2 * reach
        examples = mean_context if self.skip_gram else 1
        ids_per_word = 2 * reach + examples * self.targets.most_per_word
        most_words = MAX_CHUNK_IDS[corpus.words.device.type] // ids_per_word
        size = len(corpus.words)
        count = math.ceil(size / max(1, min(most_words, MAX_CHUNK_WORDS)))
        return (range(size * i // count, size * (i + 1) // count) for i in range(count))

    def draw(self, corpus: Corpus, chunk: range) -> Examples:
        centres, contexts, is_in_chunk = self._windows(corpus, chunk)
        if self.skip_gram:
            # As in the original, each word of the context predicts the centre.
            places = _filled_places(contexts)
            inputs = contexts.flatten()[places]
            input_offsets = torch.arange(len(inputs) + 1, dtype=torch.int32, device=inputs.device)
            centres = centres[places // contexts.shape[1]]
        else:
            inputs, input_offsets = _to_lists(contexts)
        targets, target_offsets = _to_lists(self.targets.draw(centres, self.generator))
        # The operator would convert labels of another dtype at every call.
        labels = (targets & 1).float()
        return Examples(
            inputs, input_offsets, targets >> 1, labels, target_offsets, is_in_chunk.sum()
        )

    def _reach(self, corpus: Corpus) -> int:
        return min(self.window, corpus.longest_sentence)

    def _windows(self, corpus: Corpus, chunk: range) -> tuple[Tensor, Tensor, Tensor]:
        """The surviving words, a row of context for each, and which of them are the chunk's own."""
        reach, device = self._reach(corpus), corpus.words.device
        # A margin lends context to the chunk's first and last words, and gets none itself.
        start = max(chunk.start - reach, 0)
        text = slice(start, chunk.stop + reach)
        words = corpus.words[text]
        chances = torch.rand(len(words), generator=self.generator, device=device)
        kept = (chances < self.keep_probabilities[words]).nonzero().flatten()
        words, sentence_ids = words[kept], corpus.sentence_ids[text][kept]
        is_in_chunk = (kept >= chunk.start - start) & (kept < chunk.stop - start)

        radii = torch.full_like(kept, self.window)
        if self.shrink_windows:
            radii.random_(1, self.window + 1, generator=self.generator)
        distances = torch.arange(-reach, reach + 1, device=device).abs()
        is_context = (distances <= (radii * is_in_chunk)[:, None]) & (distances > 0)
        is_context &= _neighbours(sentence_ids, reach) == sentence_ids[:, None]
        return words, torch.where(is_context, _neighbours(words, reach), NO_ID), is_in_chunk


def _neighbours(ids: Tensor, reach: int) -> Tensor:
    """A view whose row i is ids[i - reach] to ids[i + reach]."""
    padded = F.pad(ids, (reach, reach), value=NO_ID)
    return padded.as_strided((len(ids), 2 * reach + 1), (1, 1))


def _filled_places(rows: Tensor) -> Tensor:
    return (rows != NO_ID).flatten().nonzero().flatten()


def _to_lists(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows' ids without the gaps, and the offsets of the rows among them."""
    places = _filled_places(rows)
    row_starts = torch.arange(0, rows.numel() + 1, rows.shape[1], device=rows.device)
    return rows.flatten()[places], torch.searchsorted(places, row_starts, out_int32=True)
