"""torch.vmap rules, one module a family."""

from torch_ops._vmap import bags, embedding, reduce


def register() -> None:
    bags.register()
    embedding.register()
    reduce.register()
