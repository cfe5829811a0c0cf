"""The survey's distributions of sizes, dtypes, layouts and ids."""

import itertools
import math
import random

import torch

from benchmarks.families.survey.operands import Ids, Values

FLOATS = (torch.float32,) * 3 + (torch.bfloat16,) * 2 + (torch.float16, torch.float64)
INTEGERS = (torch.uint8, torch.int16, torch.int32, torch.int64)
FEWEST, MOST = 1 << 14, 1 << 26  # elements


class Dice(random.Random):
    def size(self, least: float, most: float) -> int:
        """Log-uniform. Half are round, as sizes that people choose are."""
        size = round(math.exp(self.uniform(math.log(least), math.log(max(least, most)))))
        return self.rounded(size) if self.random() < 0.5 else size

    @staticmethod
    def rounded(size: int) -> int:
        spare = max(size.bit_length() - 2, 0)
        return size >> spare << spare

    def elements(self) -> int:
        return self.size(FEWEST, MOST)

    def shape(self, elements: int, rank: int) -> tuple[int, ...]:
        cuts = [0, *sorted(self.random() for _ in range(rank - 1)), 1]
        sizes = (max(elements ** (end - start), 2) for start, end in itertools.pairwise(cuts))
        return tuple(self.size(size, size) for size in sizes)

    def dims(self, rank: int) -> tuple[int, ...]:
        return tuple(sorted(self.sample(range(rank), self.randint(1, rank))))

    def floating(self) -> torch.dtype:
        return self.choice(FLOATS)

    def any_dtype(self) -> torch.dtype:
        return self.choice(INTEGERS) if self.random() < 0.25 else self.floating()

    def values(self, shape: tuple[int, ...], dtype: torch.dtype) -> Values:
        """Half are contiguous."""
        order = tuple(self.sample(range(len(shape)), len(shape)))
        layouts = [
            Values(shape, dtype),
            Values(shape, dtype, order if list(order) != sorted(order) else None),
            Values(shape, dtype, gap=self.choice((1, 3, 8, 64))),
            Values(shape, dtype, step=2),
        ]
        return self.choices(layouts, (10, 6, 3, 1))[0]

    def lookup(self) -> tuple[Ids, int, torch.dtype]:
        """Ids into a table, with its width and its dtype."""
        width = self.size(1, 4096)
        count = min(max(self.elements() // width, 16), 1 << 23)
        rows = self.size(4, min(MOST // width, 1 << 23))
        return Ids(count, rows, self.random() < 0.5), width, self.floating()
