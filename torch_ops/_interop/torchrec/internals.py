"""What we use of TorchRec's private side. The sharder's tests fail when any of it changes."""

import inspect
import traceback
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torchrec.distributed.embedding_lookup import GroupedPooledEmbeddingsLookup
from torchrec.distributed.embedding_sharding import EmbeddingSharding
from torchrec.distributed.embedding_types import GroupedEmbeddingConfig
from torchrec.distributed.embeddingbag import ShardedEmbeddingBagCollection
from torchrec.distributed.planner import ParameterConstraints
from torchrec.distributed.planner.enumerators import EmbeddingEnumerator
from torchrec.distributed.types import ShardingType
from torchrec.distributed.utils import _OPTIMIZER_CLASS_TO_EMB_OPT_TYPE

Optimizer = type[torch.optim.Optimizer]


def optimizers_applied_to(weight: Tensor) -> list[tuple[Optimizer, dict[str, Any]]]:
    """The classes and arguments that `apply_optimizer_in_backward` was given."""
    classes = getattr(weight, "_optimizer_classes", [])
    return list(zip(classes, getattr(weight, "_optimizer_kwargs", []), strict=True))


def fbgemm_type_of(optimizer: Optimizer) -> Any:
    """The class itself, if TorchRec has no counterpart for it."""
    return _OPTIMIZER_CLASS_TO_EMB_OPT_TYPE.get(optimizer, optimizer)


def sharding_order_of(sharder: Any) -> list[str] | None:
    order: list[str] | None = sharder._sharded_module_order_overwrite
    return order


def mark_as_updated_in_backward(weight: nn.Parameter, optimizer: torch.optim.Optimizer) -> None:
    """This is what `in_backward_optimizer_filter` looks for."""
    weight._in_backward_optimizers = [optimizer]  # type: ignore[attr-defined]


class Planning(NamedTuple):
    constraints: dict[str, ParameterConstraints]
    table: str | None  # whose options are being listed


def planning() -> Planning | None:
    """What the planner is at, if it has called. It never tells a sharder the user's constraints."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is inspect.unwrap(EmbeddingEnumerator.enumerate).__code__:
            return Planning(frame.f_locals["self"]._constraints or {}, frame.f_locals.get("name"))
    return None


class Lookup(GroupedPooledEmbeddingsLookup):
    """A rank's lookup for one kind of sharding, whose subclass supplies the kernels."""

    def __init__(self, sharding: EmbeddingSharding, kind: ShardingType) -> None:
        super().__init__(
            sharding._grouped_embedding_configs_per_rank[sharding._rank],
            sharding._device,
            sharding._env.process_group if kind is ShardingType.DATA_PARALLEL else sharding._pg,
            # Only an all-to-all divides the gradients by the number of ranks.
            scale_weight_gradients=kind is not ShardingType.DATA_PARALLEL,
            sharding_type=kind,
            env=sharding._env,
        )

    def kernel_class(self, config: GroupedEmbeddingConfig) -> type[nn.Module]:
        raise NotImplementedError

    def _create_embedding_kernel(
        self, config: GroupedEmbeddingConfig, device: Any, group: Any, kind: Any, _env: Any
    ) -> nn.Module:
        return self.kernel_class(config)(config, group, device, kind)

    def _forward_with_vbe_merging(self, groups: Any, device: torch.device) -> Tensor:
        # TorchRec would have each kernel write into a part of one result.
        merged: Tensor = self._merge_variable_batch_embeddings(
            self._forward(groups), self._vbe_splits(groups)
        )
        return merged


class Sharded(ShardedEmbeddingBagCollection):
    """TorchRec's sharded collection, whose subclass supplies the lookups and row-wise means."""

    def lookup_for(self, sharding: EmbeddingSharding, kind: ShardingType) -> Lookup:
        raise NotImplementedError

    def leave_out_means(self) -> None:
        self._has_mean_pooling_callback = False

    def _create_lookups(self) -> None:
        for sharding, kind in zip(self._embedding_shardings, self._sharding_types, strict=True):
            self._lookups.append(self.lookup_for(sharding, ShardingType(kind)))
