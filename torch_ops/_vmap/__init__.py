"""torch.vmap rules, one module a family."""

from torch_ops._vmap import embedding, reduce


def register() -> None:
    embedding.register()
    reduce.register()
