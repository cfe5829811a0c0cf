"""The rows of the output table that predict a word: its Huffman path, itself, and negatives.

A target travels as one int32, `2 * row + label`, so that one gather moves both.
"""

import heapq

import torch
from torch import Tensor

from torch_ops.word2vec.corpus import NO_ID

# The table of negatives gives the rarest word this many entries, which bounds its rounding error.
RAREST_WORD_ENTRIES = 32
MAX_TABLE_ENTRIES = 100_000_000  # The size of the original word2vec's table.


class Targets:
    """The output table has a row a word for negative sampling, then as many for the tree."""

    def __init__(
        self, counts: Tensor, *, hs: bool, negative: int, ns_exponent: float, device: torch.device
    ) -> None:
        first_node = len(counts) if negative else 0
        self.rows = first_node + (len(counts) if hs else 0)
        self._negative = negative
        self._paths = huffman_paths(counts, first_node).to(device) if hs else None
        self._noise = 2 * noise_table(counts, ns_exponent, device) if negative else None
        depth = 0 if self._paths is None else self._paths.shape[1]
        self.most_per_word = depth + (1 + negative if negative else 0)

    def draw(self, words: Tensor, generator: torch.Generator) -> Tensor:
        """The targets of each word as [words, most_per_word], with NO_ID in the gaps."""
        columns = []
        if self._paths is not None:
            columns.append(self._paths[words])
        if self._noise is not None:
            entries = words.new_empty(len(words) * self._negative)
            entries.random_(len(self._noise), generator=generator)
            negatives = self._noise.index_select(0, entries).view(len(words), self._negative)
            own = 2 * words[:, None]
            columns += [own + 1, negatives.masked_fill_(negatives == own, NO_ID)]
        return torch.cat(columns, dim=1) if len(columns) > 1 else columns[0]


def noise_table(counts: Tensor, exponent: float, device: torch.device) -> Tensor:
    """Word ids, each repeated in proportion to `count ** exponent`."""
    shares = (exponent * counts.double().log()).softmax(0)
    size = int((RAREST_WORD_ENTRIES / shares.min()).clamp(max=MAX_TABLE_ENTRIES))
    ends = (shares.cumsum(0) * size).round().int()
    repeats = ends.diff(prepend=ends.new_zeros(1))
    return torch.repeat_interleave(repeats.to(device), output_size=int(ends[-1]))


def huffman_paths(counts: Tensor, first_row: int) -> Tensor:
    """Each word's inner nodes from the root down, as [words, depth], padded in front."""
    words = len(counts)
    heap = [(count, word) for word, count in enumerate(counts.tolist())]
    heapq.heapify(heap)
    root = 2 * words - 2  # Inner nodes are numbered after the words, as they are made.
    parents, edges = [root] * (root + 1), [NO_ID] * (root + 1)
    for node in range(words, root + 1):
        total = 0
        for label in (1, 0):
            count, child = heapq.heappop(heap)
            parents[child], edges[child] = node, 2 * (first_row + node - words) + label
            total += count
        heapq.heappush(heap, (total, node))

    parent_of, edge_to = torch.tensor(parents), torch.tensor(edges, dtype=torch.int32)
    nodes = torch.arange(words)
    levels = [edge_to[nodes]]
    while ((nodes := parent_of[nodes]) != root).any():
        levels.append(edge_to[nodes])
    return torch.stack(levels[::-1], dim=1)
