"""Inputs for the sorts, and a reference that only ever compares integers."""

import dataclasses
import math
from collections.abc import Callable

import torch

from support.cases import assert_each, varied  # noqa: F401 (for the tests)
from support.compare import FLOAT_DTYPES, assert_same_bits, bits
from support.layouts import contiguous, whole_storage

ops = torch.ops.gpuops

OUT_OF_PLACE = ("sort", "sort_by_key")
IN_PLACE = ("sort_", "sort_by_key_")
OPERATORS = (*OUT_OF_PLACE, *IN_PLACE)
INTEGER_DTYPES = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
KEY_DTYPES = (*FLOAT_DTYPES, *INTEGER_DTYPES)
KEY_OF_EACH_SIZE = (torch.int8, torch.bfloat16, torch.float32, torch.float64)
VALUE_OF_EACH_SIZE = (torch.uint8, torch.float16, torch.int32, torch.float64, torch.complex128)

# By the keys' size, on an H100. tests/host/sort_test.cpp checks that the plan agrees.
LONGEST_IN_BLOCK = {1: 32768, 2: 32768, 4: 16384, 8: 8192}
MIN_RADIX_LENGTH = {1: 3 << 18, 2: 3 << 18, 4: 3 << 19, 8: 3 << 20}
MIN_LONE_RADIX_LENGTH = {1: 32769, 2: 16385, 4: 1 << 19, 8: 1 << 20}
MIN_GROUPED_ROW_LENGTH = 4 * 32768 + 1
MIN_APART_LENGTH = 1 << 21

MAX_CPU_KEYS = 40_000


def any_bits(shape, dtype, device):
    if dtype == torch.bool:
        return torch.randint(2, shape, dtype=dtype, device=device)
    count = math.prod(shape) * dtype.itemsize
    return torch.randint(256, [count], dtype=torch.uint8, device=device).view(dtype).view(shape)


def extremes(shape, dtype, device):
    """Heavy ties among the ends of the range, both zeros, subnormals and NaNs of either sign."""
    if dtype == torch.bool:
        return any_bits(shape, dtype, device)
    if dtype.is_floating_point:
        one, infinity = bits(torch.tensor([1, math.inf], dtype=dtype)).tolist()
        sign = 1 << (8 * dtype.itemsize - 1)
        sizes = [0, 1, one, one + 1, infinity - 1, infinity, infinity + 1, sign - 2, sign - 1]
        patterns = sizes + [size - sign for size in sizes]
    else:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        patterns = [low, low + 1, high // 2, high // 2 + 1, high - 1, high, 0, 1, low and -1]
    pool = torch.tensor(patterns).to(bits(torch.empty(0, dtype=dtype)).dtype).to(device)
    return pool[torch.randint(len(pool), [math.prod(shape)], device=device)].view(dtype).view(shape)


def mixed(shape, dtype, device):
    either = [bits(fill(shape, dtype, device)) for fill in (any_bits, extremes)]
    return torch.where(any_bits(shape, torch.bool, device), *either).view(dtype)


def without_twins(shape, dtype, device):
    """No zero is negative and no key is NaN, so equal keys have equal bits."""
    keys = mixed(shape, dtype, device)
    return keys.masked_fill((keys == 0) | keys.isnan(), 0)


def clusters(spread):
    """Keys that share their leading bits in groups, which a first pass cannot tell apart."""

    def fill(shape, dtype, device):
        if dtype == torch.bool:
            return any_bits(shape, dtype, device)
        centres = bits(any_bits([max(max(shape, default=1) // spread, 2)], dtype, device))
        picked = centres[torch.randint(len(centres), shape, device=device)]
        return (picked ^ torch.randint_like(picked, 0, 64)).view(dtype)

    fill.__name__ = f"clusters_of_{spread}"
    return fill


def normal(shape, dtype, device):
    """Of both signs. As floats they leave a gap of unused ranks around zero."""
    values = 40 * torch.randn(shape, device=device)
    return (values if dtype.is_floating_point else values.long()).to(dtype)


def padded(shape, dtype, device):
    """Close keys among runs of zeros and of the dtype's least and greatest."""
    keys = normal(shape, dtype, device)
    if dtype == torch.bool:
        return keys
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    for padding in (limits.min, 0, limits.max):
        keys = keys.masked_fill(torch.rand(shape, device=device) < 0.2, padding)
    return keys


def two_values(shape, dtype, device):
    pair = bits(extremes([2], dtype, device))
    return pair[torch.randint(2, [math.prod(shape)], device=device)].view(dtype).view(shape)


def constant(shape, dtype, device):
    return contiguous(extremes([], dtype, device).expand(shape))


def rising(shape, dtype, device):
    keys = mixed(shape, dtype, device)
    return bits(keys).gather(-1, expected_indices(keys, -1, False)).view(dtype)


def falling(shape, dtype, device):
    return bits(rising(shape, dtype, device)).flip(-1).view(dtype)


CLUSTERS = tuple(clusters(spread) for spread in (3, 25, 1000))
FILLS = (
    any_bits,
    extremes,
    mixed,
    without_twins,
    normal,
    padded,
    two_values,
    constant,
    rising,
    falling,
    *CLUSTERS,
)


def distinct(device, shape=(2, 3, 2), dtype=torch.float64):
    return torch.randperm(torch.Size(shape).numel()).view(shape).to(device, dtype)


def words(tensor):
    """A view of any tensor as integers, with a new last dim for the words of an element."""
    if tensor.element_size() == 16:
        return bits(torch.view_as_real(tensor))
    return bits(tensor).unsqueeze(-1)


def as_rows(tensor, dim):
    """`words(tensor)` as [slices, positions, words]."""
    rank = tensor.dim()
    dims = sorted(d % rank for d in ([dim] if isinstance(dim, int) else dim)) if rank else []
    others = [d for d in range(rank) if d not in dims]
    moved = words(tensor).permute(*others, *dims, rank)
    sizes = (math.prod(tensor.shape[d] for d in group) for group in (others, dims))
    return moved.reshape(*sizes, moved.shape[-1])


def ranks_of(keys):
    """Integers in the keys' order, in which the zeros tie and all NaNs tie as the greatest."""
    if not keys.is_floating_point():
        return keys.long()
    pattern = bits(keys).long()
    size = pattern & torch.iinfo(bits(keys).dtype).max
    return torch.where(pattern < 0, -size, size).masked_fill(keys.isnan(), 2**63 - 1)


def expected_indices(keys, dim, descending):
    """For one dim."""
    return (~ranks_of(keys) if descending else ranks_of(keys)).argsort(dim=dim, stable=True)


def assert_sorted(keys, values, results, dim=-1, descending=False):
    """`results` are the keys and then the values or, where there are none, perhaps the indices."""
    __tracebackhide__ = True
    order = expected_indices(as_rows(ranks_of(keys), dim), 1, descending)
    for source, result in zip((keys, values), results, strict=False):
        assert (result.shape, result.device) == (keys.shape, keys.device)
        if source is None:
            assert_same_bits(as_rows(result, dim), order.to(result.dtype))
        else:
            assert result.dtype == source.dtype
            rows = as_rows(source, dim)
            assert_same_bits(as_rows(result, dim), rows.gather(1, order.expand_as(rows)))


@dataclasses.dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    dim: int | tuple[int, ...] = -1
    op: str = "sort"
    dtype: torch.dtype = torch.float32
    descending: bool = False
    value_dtype: torch.dtype = torch.int32
    index_dtype: torch.dtype | None = None
    layout: Callable = contiguous
    value_layout: Callable = contiguous
    fill: Callable = mixed

    def __repr__(self):
        return " ".join(str(getattr(x, "__name__", x)) for x in vars(self).values())

    def operands(self, device):
        keys = self.layout(self.fill(self.shape, self.dtype, device))
        if "by_key" not in self.op:
            return [keys]
        return [keys, self.value_layout(any_bits(self.shape, self.value_dtype, device))]

    def run(self, *operands):
        """The operator's results, or the operands that it wrote."""
        options = {"index_dtype": self.index_dtype} if self.op == "sort" else {}
        return getattr(ops, self.op)(*operands, self.dim, self.descending, **options) or operands

    def assert_sorted(self, operands, results):
        values = operands[1] if len(operands) == 2 else None
        assert len(results) == (1 if self.op == "sort_" else 2)
        assert_sorted(operands[0], values, results, self.dim, self.descending)
        if self.op == "sort":
            assert results[1].dtype == (self.index_dtype or torch.int64)


def copy_with_gaps(tensor):
    storage = whole_storage(tensor).clone()
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def check(case, device):
    """The results are right, and nothing else in the operands' memory has changed."""
    operands = case.operands(device)
    before = [copy_with_gaps(x) for x in operands]
    case.assert_sorted(before, case.run(*operands))
    for old, new in zip(before, operands, strict=True):
        if case.op in IN_PLACE:
            words(old).copy_(words(new))
        assert torch.equal(words(whole_storage(old)), words(whole_storage(new))), "a stray write"


def check_each(cases, device):
    """The CPU, which has one path for all lengths, takes only the light cases."""
    __tracebackhide__ = True
    light = [case for case in cases if math.prod(case.shape) <= MAX_CPU_KEYS]
    assert_each(light if device == "cpu" else cases, lambda case: check(case, device))


def with_random(cases, **choices):
    """Each case once, with choices drawn from torch's seeded generator."""

    def draw():
        return {name: among[torch.randint(len(among), [])] for name, among in choices.items()}

    return [dataclasses.replace(case, **draw()) for case in cases]


def rows_and_columns(length, count=3):
    return [Case((count, length)), Case((length, count), 0)]


# One thread, a team, a block, the merges through global memory and, out of place, the radix sort.
STRATEGIES = [
    *rows_and_columns(7, 37),
    *rows_and_columns(301),
    Case((2, 7001)),
    Case((1, 32768 + 11)),
    *rows_and_columns(70_001, 2),
    Case((1, MIN_LONE_RADIX_LENGTH[8] + 3)),
    Case((2, MIN_RADIX_LENGTH[4] + 1)),
]
