"""torch.vmap rules for the selections. The batch is one more dim of slices or of clouds."""

import torch
from torch import Tensor

from torch_ops._interop.vmap.named_call import NamedCall, register_rule

Results = tuple[tuple[Tensor, Tensor], tuple[int, int]]


def _topk(call: NamedCall) -> Results:
    samples = call.samples("self")
    if samples.dim() == 1:
        values, indices = (out.squeeze(1) for out in call.run(self=samples[:, None], k=1, dim=1))
    else:
        values, indices = call.run(
            self=samples, dim=call.arguments["dim"] % (samples.dim() - 1) + 1
        )
    return (values, indices), (0, 0)


def _nearest(call: NamedCall) -> Results:
    rank = max(call.arguments[name].dim() - call.is_batched(name) for name in ("x", "y"))
    clouds = {}
    for name in filter(call.is_batched, ("x", "y")):
        samples = call.samples(name)
        clouds[name] = samples[(slice(None), *[None] * (rank + 1 - samples.dim()))]
    return call.run(**clouds), (0, 0)


def register() -> None:
    register_rule("topk", _topk)
    register_rule("nearest", _nearest, checked_as=torch.float32)
