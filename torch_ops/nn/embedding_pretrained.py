"""The `from_pretrained` that `Embedding` and `EmbeddingBag` share."""

from typing import Any, TypeVar

from torch import nn

from torch_ops.nn._accumulate_into import check_option

Table = TypeVar("Table", bound=nn.Module)


def from_pretrained(
    cls: type[Table], /, *args: Any, accumulate_into: str | None = None, **kwargs: Any
) -> Table:
    """PyTorch's `from_pretrained`, which also takes `accumulate_into`."""
    check_option(accumulate_into)
    stock: Any = nn.EmbeddingBag if issubclass(cls, nn.EmbeddingBag) else nn.Embedding
    table: Table = stock.from_pretrained.__func__(cls, *args, **kwargs)
    if accumulate_into is not None:
        vars(table)["accumulate_into"] = accumulate_into
    return table
