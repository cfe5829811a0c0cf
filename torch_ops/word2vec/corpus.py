"""Count the words of sentences, and encode them as ids."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from torch_ops.word2vec.keys import Key, as_key, to_python

Sentences = Iterable[Iterable[Key] | Tensor] | Tensor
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


class _Numbering(dict[object, int]):
    """Gives a word the next id when it first appears, which is also when it is checked."""

    def __missing__(self, word: object) -> int:
        return self.setdefault(as_key(word), len(self))


class Scan:
    """One pass over the sentences, which numbers their words in order of appearance."""

    def __init__(self, sentences: Sentences) -> None:
        id_of = _Numbering()
        ids, ends = array("i"), array("q", [0])
        for sentence in sentences:
            ids.fromlist(list(map(id_of.__getitem__, _words_of(sentence))))
            ends.append(len(ids))
        if not ids:
            raise ValueError("the sentences hold no words (a generator can be read only once)")
        self._keys = cast(list[Key], list(id_of))
        self._ids = torch.frombuffer(ids, dtype=torch.int32)
        self._lengths = torch.frombuffer(ends, dtype=torch.int64).diff()

    def vocabulary(self, min_count: int, max_size: int | None) -> tuple[list[Key], Tensor]:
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

    def extend(
        self, keys: Sequence[Key], counts: Tensor, min_count: int, max_size: int | None
    ) -> tuple[list[Key], Tensor]:
        """A vocabulary with this text's counts added, and its frequent new words at the end."""
        seen = dict(zip(self._keys, self._ids.bincount().tolist(), strict=True))
        known = zip(keys, counts.tolist(), strict=True)
        totals = [count + seen.pop(key, 0) for key, count in known]
        new = sorted(seen, key=seen.__getitem__, reverse=True)
        room = len(new) if max_size is None else max(max_size - len(keys), 0)
        if room < len(new):
            min_count = max(min_count, seen[new[room]] + 1)
        new = [key for key in new if seen[key] >= min_count]
        return [*keys, *new], counts.new_tensor(totals + [seen[key] for key in new])

    def encode(self, key_to_index: Mapping[Key, int], device: torch.device) -> Corpus:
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


def _words_of(sentence: object) -> Iterable[object]:
    if type(sentence) is list:  # The usual case, which the checks below would slow.
        return sentence
    words = to_python(sentence)
    if isinstance(words, str | bytes):
        raise TypeError(f"each sentence must be a list of words, but got the string {words[:40]!r}")
    if isinstance(words, Mapping) or not isinstance(words, Iterable):
        raise TypeError(f"each sentence must be a list of words, but got {words!r:.40}")
    if getattr(sentence, "ndim", 1) != 1:
        raise TypeError("each sentence must be a list of words, but got an array of several dims")
    return words
