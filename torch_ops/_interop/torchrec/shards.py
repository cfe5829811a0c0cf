"""A rank's shards of a group of tables, as one `EmbeddingTables` in FBGEMM's place."""

from collections import Counter
from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torchrec import KeyedJaggedTensor, PoolingType
from torchrec.distributed.batched_embedding_kernel import (
    BaseBatchedEmbeddingBag,
    EmbeddingFusedOptimizer,
)
from torchrec.distributed.embedding_types import GroupedEmbeddingConfig
from torchrec.distributed.types import ShardingType
from torchrec.modules.embedding_configs import data_type_to_dtype
from torchrec.optim.fused import FusedOptimizerModule

from torch_ops._interop.torchrec import internals, jagged
from torch_ops._interop.torchrec.options import Options, refuse
from torch_ops._interop.torchrec.update import UpdateInBackward
from torch_ops._rows.lookup import Layer
from torch_ops.nn import EmbeddingTables
from torch_ops.nn._torch_internals import never_compiled

# A rank has only a part of each bag, so a mean has to wait until the parts are added.
SPLITS_ROWS = (ShardingType.ROW_WISE, ShardingType.TABLE_ROW_WISE, ShardingType.GRID_SHARD)


class Shards(BaseBatchedEmbeddingBag[Tensor]):
    """Shards with ordinary gradients, which is what data-parallel tables have."""

    TAKES_GRADIENTS = True

    def __init__(
        self,
        config: GroupedEmbeddingConfig,
        group: dist.ProcessGroup | None,
        device: torch.device | None,
        kind: ShardingType,
    ) -> None:
        super().__init__(config, group, device, kind)
        shards = config.embedding_tables
        self.options = Options.of(config.fused_params)
        self.is_mean = config.pooling is PoolingType.MEAN and kind not in SPLITS_ROWS
        self.features = [i for i, shard in enumerate(shards) for _ in shard.feature_names]
        self.widths = config.embedding_dims()
        self.weights = _allocate(config, device, self.TAKES_GRADIENTS)
        mode = "mean" if self.is_mean else "sum"
        # It registers the parameters. Its forward would check every table again in each step.
        self.tables = EmbeddingTables.from_bags(
            [_bag_of(shard, mode) for shard in self._shards()], features=self.features
        )
        self.feature_of_column = jagged.places_of_columns(
            range(len(self.features)), self.widths, self.tables[0].weight.device
        )
        self.init_parameters()

    def _shards(self) -> list[Tensor]:
        names = self.config.table_names()
        parts = {
            name: iter([self.weights[name]] if count == 1 else self.weights[name].chunk(count))
            for name, count in self.table_name_to_count.items()
        }
        return [next(parts[name]) for name in names]

    def layer(self, is_mean: bool) -> Layer:
        count = len(self.tables)
        return Layer(self._shards(), self.features, [int(is_mean)] * count, [False] * count)

    def pool(self, is_mean: bool, ids: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
        return (
            self.layer(is_mean).pool(ids, offsets, weights).to(self.options.output_dtype.as_dtype())
        )

    @never_compiled
    def forward(self, features: KeyedJaggedTensor) -> Tensor:
        offsets, weights = jagged.even_offsets(features), features.weights_or_none()
        # TorchRec also carries integers there that are no weights.
        weights = weights.float() if weights is not None and weights.is_floating_point() else None
        try:
            pooled = self.pool(
                self.is_mean and weights is None, features.values(), offsets, weights
            )
        except IndexError as error:
            keys = dict(enumerate(features.keys()))
            raise IndexError(f"{error}. This rank's shards have the features {keys}.") from None
        if self.is_mean and weights is not None:
            counts = offsets.diff().view(len(self.features), len(pooled))
            pooled = jagged.averaged(pooled, counts.t(), self.feature_of_column)
        if features.variable_stride_per_key():
            return jagged.flattened_by_rank(pooled, features, self.widths)
        return pooled

    @property
    def emb_module(self) -> "Shards":
        return self

    def split_embedding_weights(self) -> list[Tensor]:
        return [shard.detach() for shard in self._shards()]

    def named_parameters_by_table(self) -> Iterator[tuple[str, nn.Parameter]]:
        yield from self.weights.items()


class FusedShards(Shards, FusedOptimizerModule):
    """Shards that are updated during the backward."""

    TAKES_GRADIENTS = False

    def __init__(
        self,
        config: GroupedEmbeddingConfig,
        group: dist.ProcessGroup | None,
        device: torch.device | None,
        kind: ShardingType,
    ) -> None:
        super().__init__(config, group, device, kind)
        self.layers = [self.layer(is_mean) for is_mean in (False, True)]
        places = [(s.name, s.local_metadata.shard_offsets) for s in config.embedding_tables]
        self.update = UpdateInBackward(self.split_embedding_weights(), places, self.options)
        self._emb_module = self.update  # Managed collisions look for it under this name.
        self.optimizer = EmbeddingFusedOptimizer(config, self.update, group)
        tables, states = self.update.split_embedding_weights(), self.update.get_optimizer_state()
        for name, weight in self.weights.items():
            own = EmbeddingFusedOptimizer(config, self.update, group, name, weight, tables, states)
            internals.mark_as_updated_in_backward(weight, own)

    def pool(self, is_mean: bool, ids: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
        return self.update.after_pooling(self.layers[is_mean], ids, offsets, weights)

    @property
    def fused_optimizer(self) -> EmbeddingFusedOptimizer:
        return self.optimizer


def _allocate(
    config: GroupedEmbeddingConfig, device: torch.device | None, takes_gradients: bool
) -> dict[str, nn.Parameter]:
    """TorchRec expects one parameter for a table, with its column shards one below the other."""
    shapes = Counter((s.name, s.local_rows, s.local_cols) for s in config.embedding_tables)
    dtype = data_type_to_dtype(config.data_type)
    weights: dict[str, nn.Parameter] = {}
    for (name, rows, width), count in shapes.items():
        if name in weights:
            refuse(name, "shards of different sizes on one rank", "Make them equal")
        stacked = torch.empty(count * rows, width, dtype=dtype, device=device)
        weights[name] = nn.Parameter(stacked, takes_gradients)
    return weights


def _bag_of(shard: Tensor, mode: str) -> nn.EmbeddingBag:
    bag = nn.EmbeddingBag(len(shard), shard.shape[1], mode=mode, device="meta")
    bag.weight = shard if isinstance(shard, nn.Parameter) else nn.Parameter(shard.detach(), False)
    return bag
