"""torch.vmap rules for the sorts. The batch is one more dim of slices."""

from torch import Tensor

from torch_ops._interop.vmap.named_call import NamedCall, register_rule


def _sort(call: NamedCall) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
    tensors = {name: call.samples(name) for name in filter(call.has, ("self", "keys", "values"))}
    rank = next(iter(tensors.values())).dim() - 1
    if rank == 0:
        columns = {name: samples.unsqueeze(1) for name, samples in tensors.items()}
        first, second = (out.squeeze(1) for out in call.run(**columns, dim=[1]))
    else:
        first, second = call.run(**tensors, dim=[dim % rank + 1 for dim in call.arguments["dim"]])
    return (first, second), (0, 0)


def register() -> None:
    register_rule("sort", _sort)
    register_rule("sort_by_key", _sort)
