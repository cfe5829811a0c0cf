"""Count the words of sentences, and encode them as ids."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

Sentences = Iterable[Iterable[str]]
NO_ID = -1


@dataclass(frozen=True)
class Corpus:
    """The text without the words that the vocabulary lacks."""

    words: Tensor  # int32, as is the sentence that each belongs to
    sentence_ids: Tensor
    longest_sentence: int
    raw_sentences: int
    raw_words: int

    def has_contexts(self) -> bool:
        return bool((self.sentence_ids[1:] == self.sentence_ids[:-1]).any())


class Scan:
    """One pass over the sentences, which numbers their words in order of appearance."""

    def __init__(self, sentences: Sentences) -> None:
        id_of: dict[str, int] = defaultdict(itertools.count().__next__)
        ids, ends = array("i"), array("q", [0])
        for sentence in sentences:
            if isinstance(sentence, str | bytes):
                raise TypeError(
                    f"each sentence must be a list of words, but got the string {sentence[:40]!r}"
                )
            ids.fromlist(list(map(id_of.__getitem__, sentence)))
            ends.append(len(ids))
        if not ids:
            raise ValueError("the sentences hold no words (a generator can be read only once)")
        self._keys = list(id_of)
        self._ids = torch.frombuffer(ids, dtype=torch.int32)
        self._lengths = torch.frombuffer(ends, dtype=torch.int64).diff()

    def vocabulary(self, min_count: int, max_size: int | None) -> tuple[list[str], Tensor]:
        """The words to keep and their counts, commonest first."""
        counts, order = self._ids.bincount().sort(descending=True, stable=True)
        cause = f"min_count={min_count}"
        if max_size is not None and max_size < len(counts) and counts[max_size] >= min_count:
            min_count = int(counts[max_size]) + 1  # Words of one count stay or go together.
            cause = f"max_final_vocab={max_size}"
        size = int((counts >= min_count).sum())
        if size == 0:
            raise ValueError(
                f"no word is frequent enough for {cause}: the commonest, "
                f"{self._keys[int(order[0])]!r}, has a count of {int(counts[0])}"
            )
        return [self._keys[i] for i in order[:size].tolist()], counts[:size]

    def encode(self, key_to_index: Mapping[str, int], device: torch.device) -> Corpus:
        new_ids = [key_to_index.get(key, NO_ID) for key in self._keys]
        renumbering = torch.tensor(new_ids, dtype=torch.int32, device=device)
        words = renumbering.index_select(0, self._ids.to(device))
        sentence_ids = torch.arange(len(self._lengths), dtype=torch.int32, device=device)
        sentence_ids = sentence_ids.repeat_interleave(
            self._lengths.to(device), output_size=len(words)
        )
        is_known = words != NO_ID
        return Corpus(
            words[is_known],
            sentence_ids[is_known],
            longest_sentence=int(self._lengths.max()),
            raw_sentences=len(self._lengths),
            raw_words=len(words),
        )
