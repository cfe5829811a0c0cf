"""Keys for the top-k, a shape for each of its strategies, and references for both selections."""

import torch

import torch_ops
from support.compare import assert_same_bits, bits
from support.memory import poisoned_memory

DTYPES = (
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
)
METRICS = ("l1", "l2", "dot")
# The slices, their length and k, for keys of any size.
STRATEGIES = {
    "tournament": (70, 200, 9),
    "block": (5, 480, 100),
    "maxima": (5, 8000, 20),
    "spread_maxima": (3, 150_000, 50),
    "radix": (3, 30_000, 2500),
    "sort": (5, 300, 100),
}
PATTERNS = ("any bits", "normal", "few values", "constant", "rising", "falling", "mostly lowest")


def keys_of(shape, dtype, device, pattern="any bits"):
    """Any bits include NaNs of both signs, both zeros and denormals."""
    if pattern == "any bits" and dtype != torch.bool:
        count = torch.Size(shape).numel() * dtype.itemsize
        return torch.randint(256, [count], dtype=torch.uint8, device=device).view(dtype).view(shape)
    keys = torch.randn(shape, device=device) * 30
    if pattern == "few values":
        keys = (keys / 30).round()
    elif pattern == "constant":
        keys.fill_(3)
    keys = keys > 0 if dtype == torch.bool else keys.to(dtype)
    if pattern in ("rising", "falling"):
        return keys.sort(descending=pattern == "falling").values
    if pattern == "mostly lowest" and dtype != torch.bool:
        lowest = -torch.inf if dtype.is_floating_point else torch.iinfo(dtype).min
        keys[torch.rand(shape, device=device) > 5 / max([*shape[-1:], 1])] = lowest
    return keys


def check_topk(keys, k, dim=-1, largest=True, **options):
    """Against PyTorch's stable sort, which on CUDA needs its NaNs and zeros made alike."""
    __tracebackhide__ = True
    with poisoned_memory(keys.device, 1 << 16):
        values, indices = torch_ops.topk(keys, k, dim, largest, **options)
    plain = keys.where(keys == keys, torch.nan) + 0.0 if keys.is_floating_point() else keys
    expected = plain.sort(dim=dim, descending=largest, stable=True).indices.narrow(dim, 0, k)
    assert_same_bits(indices, expected.to(options.get("index_dtype", torch.int64)))
    assert_same_bits(bits(values), bits(keys).gather(dim, expected))
    assert values.dtype == keys.dtype


def all_distances(x, y, metric):
    x, y = x.double().unsqueeze(-2), y.double().unsqueeze(-3)
    if metric == "dot":
        return (x * y).sum(-1)
    return torch.linalg.vector_norm(x - y, int(metric[1]), -1)


def check_nearest_exactly(x, y, k, metric):
    """For small integers, whose sums are exact and often tie."""
    __tracebackhide__ = True
    with poisoned_memory(x.device, 1 << 16):
        distances, indices = torch_ops.nearest(x, y, k, metric)
    exact, order = all_distances(x, y, metric).sort(descending=metric == "dot", stable=True)
    assert_same_bits(indices, order[..., :k])
    torch.testing.assert_close(
        distances, exact[..., :k].to(x.dtype), rtol=torch.finfo(x.dtype).eps, atol=0
    )


def grid_points(*shape, dtype=torch.float32, device="cpu"):
    return torch.randint(-4, 5, shape, device=device).to(dtype)
