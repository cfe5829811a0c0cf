"""torch.vmap rules, one module a family."""

from torch_ops._interop.vmap import aggregates, bags, broadcast, embedding, reduce, sort


def register() -> None:
    aggregates.register()
    bags.register()
    broadcast.register()
    embedding.register()
    reduce.register()
    sort.register()
