"""torch.vmap rules, one module a family."""

from torch_ops._interop.vmap import (
    aggregates,
    bags,
    broadcast,
    embedding,
    reduce,
    scatter,
    select,
    sort,
    tables,
)


def register() -> None:
    aggregates.register()
    bags.register()
    broadcast.register()
    embedding.register()
    reduce.register()
    scatter.register()
    select.register()
    sort.register()
    tables.register()
