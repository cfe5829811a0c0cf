"""The sharder and its sharded collection. Plans, communication and state dicts are TorchRec's."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import torch
import torchrec
from torch import nn
from torchrec import KeyedJaggedTensor, KeyedTensor, PoolingType
from torchrec.distributed import embeddingbag as stock
from torchrec.distributed.embedding_sharding import EmbeddingSharding
from torchrec.distributed.embedding_types import EmbeddingComputeKernel, GroupedEmbeddingConfig
from torchrec.distributed.planner import ParameterConstraints
from torchrec.distributed.types import ParameterSharding, ShardingEnv, ShardingEnv2D, ShardingType
from torchrec.distributed.utils import add_params_from_parameter_sharding, convert_to_fbgemm_types
from torchrec.sparse.tensor_dict import maybe_td_to_kjt

from torch_ops._interop.torchrec import internals, jagged, options
from torch_ops._interop.torchrec.shards import SPLITS_ROWS, FusedShards, Shards

# Our kernels go by these names in a plan. The planner has no estimates for a customized kernel.
FUSED, DENSE = EmbeddingComputeKernel.FUSED.value, EmbeddingComputeKernel.DENSE.value
CUSTOMIZED = EmbeddingComputeKernel.CUSTOMIZED_KERNEL.value
DATA_PARALLEL, ROW_WISE = ShardingType.DATA_PARALLEL.value, ShardingType.ROW_WISE.value


class EmbeddingBagCollectionSharder(stock.EmbeddingBagCollectionSharder):
    """TorchRec's sharder of that name, with the lookup and the update of gpuops on each rank.

    It takes the same arguments, and goes in `sharders=[...]` of the planner and of
    `DistributedModelParallel`. The optimizer is SGD, Adagrad, row-wise Adagrad or Adam, as named
    by `apply_optimizer_in_backward` or `fused_params`. Checkpoints are those of TorchRec's sharder.
    """

    def shardable_parameters(
        self, module: torchrec.EmbeddingBagCollection
    ) -> dict[str, nn.Parameter]:
        weights: dict[str, nn.Parameter] = super().shardable_parameters(module)
        if planning := internals.planning():
            for config in module.embedding_bag_configs():
                asked = planning.constraints.get(config.name, ParameterConstraints())
                _check_kernels(config.name, asked.compute_kernels or [FUSED])
                options.check_bounds_mode(config.name, asked.bounds_check_mode)
                self._check(config, weights[config.name], asked.sharding_types == [DATA_PARALLEL])
        return weights

    def _check(self, config: Any, weight: nn.Parameter, is_replicated: bool) -> None:
        options.check_table(config)
        if not is_replicated:  # Or else the user's own optimizer updates it.
            options.check_optimizer(config.name, weight, self.fused_params)

    def sharding_types(self, compute_device_type: str) -> list[str]:
        offered: list[str] = super().sharding_types(compute_device_type)
        # On gloo, row-wise tables need equal batches on all ranks, so the user has to ask for them.
        planning = internals.planning()
        asked = planning.constraints.get(planning.table or "") if planning else None
        may_split_rows = planning is None or (asked is not None and asked.sharding_types)
        return [*offered, ROW_WISE] if may_split_rows and ROW_WISE not in offered else offered

    def compute_kernels(self, sharding_type: str, compute_device_type: str) -> list[str]:
        return [DENSE if sharding_type == DATA_PARALLEL else FUSED]

    def shard(
        self,
        module: torchrec.EmbeddingBagCollection,
        params: dict[str, ParameterSharding],
        env: ShardingEnv,
        device: torch.device | None = None,
        module_fqn: str | None = None,
    ) -> "ShardedEmbeddingBagCollection":
        # A plan may have been made by hand, or for another sharder.
        weights = self.shardable_parameters(module)
        plan = {table: _checked(table, params[table], env, device) for table in weights}
        for config in module.embedding_bag_configs():
            self._check(config, weights[config.name], plan[config.name].compute_kernel == DENSE)
        return ShardedEmbeddingBagCollection(
            module,
            plan,
            env,
            self.fused_params,
            device,
            self.qcomm_codecs_registry,
            module_fqn,
            internals.sharding_order_of(self),
        )

    def reshard(
        self,
        sharded_module: "ShardedEmbeddingBagCollection",
        changed_shard_to_params: dict[str, ParameterSharding],
        env: ShardingEnv,
        device: torch.device | None = None,
    ) -> Any:
        for tables in sharded_module.sharding_type_to_sharding_infos.values():
            for table in tables:
                options.check_reshardable(table.embedding_config.name, table.fused_params)
        changes = {
            table: _checked(table, sharding, env, device)
            for table, sharding in changed_shard_to_params.items()
        }
        return super().reshard(sharded_module, changes, env, device)

    @property
    def sharded_module_type(self) -> type["ShardedEmbeddingBagCollection"]:
        return ShardedEmbeddingBagCollection


def _check_kernels(table: str, allowed: Sequence[str]) -> None:
    if not {FUSED, DENSE} & set(allowed):
        options.refuse(
            table,
            f"the compute kernel {' or '.join(allowed)}",
            f"Allow {FUSED!r}, which keeps a shard whole in its device's memory",
        )


def _checked(
    table: str, sharding: ParameterSharding, env: ShardingEnv, device: torch.device | None
) -> ParameterSharding:
    if isinstance(env, ShardingEnv2D):
        # It finds the replicas that it must average by FBGEMM's classes.
        options.refuse(table, "DMPCollection's 2D sharding", "Use DistributedModelParallel")
    if device is not None and device.type not in ("cuda", "cpu", "meta"):
        options.refuse(table, f"the device {device.type}", "Use cuda or cpu")
    if sharding.compute_kernel == CUSTOMIZED:
        sharding = copy.copy(sharding)
        sharding.compute_kernel = DENSE if sharding.sharding_type == DATA_PARALLEL else FUSED
    _check_kernels(table, [sharding.compute_kernel])
    asked = add_params_from_parameter_sharding({}, sharding)
    options.check_options(table, convert_to_fbgemm_types(asked))
    return sharding


class _Lookup(internals.Lookup):
    def kernel_class(self, config: GroupedEmbeddingConfig) -> type[nn.Module]:
        return FusedShards if config.compute_kernel is EmbeddingComputeKernel.FUSED else Shards


class ShardedEmbeddingBagCollection(internals.Sharded):
    """It also divides the row-wise means, since TorchRec divides other tables' sums with them."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.leave_out_means()
        self.late_means = {
            name: feature
            for kind, tables in self.sharding_type_to_sharding_infos.items()
            for config in (table.embedding_config for table in tables)
            if ShardingType(kind) in SPLITS_ROWS and config.pooling is PoolingType.MEAN
            for name, feature in zip(config.embedding_names, config.feature_names, strict=True)
        }
        self.count_of_column: dict[tuple[str, ...], torch.Tensor] = {}

    def lookup_for(self, sharding: EmbeddingSharding, kind: ShardingType) -> internals.Lookup:
        return _Lookup(sharding, kind)

    def input_dist(self, ctx: stock.EmbeddingBagCollectionContext, features: Any) -> Any:
        if self.late_means:
            ctx.divisor = self._counts(maybe_td_to_kjt(features, None))
        return super().input_dist(ctx, features)

    def output_dist(self, ctx: stock.EmbeddingBagCollectionContext, output: Any) -> Any:
        return self._with_means(ctx, super().output_dist(ctx, output))

    def compute_and_output_dist(self, ctx: stock.EmbeddingBagCollectionContext, input: Any) -> Any:
        return self._with_means(ctx, super().compute_and_output_dist(ctx, input))

    def _counts(self, features: KeyedJaggedTensor) -> torch.Tensor:
        """The size of each sample's bag for each late mean, after a column of ones."""
        by_key = features.lengths().split(features.stride_per_key())
        lengths, samples = (
            dict(zip(features.keys(), by_key, strict=True)),
            jagged.samples_of(features),
        )
        counts = [
            lengths[key][samples[key]] if samples else lengths[key]
            for key in self.late_means.values()
        ]
        return torch.stack([torch.ones_like(counts[0]), *counts], 1)

    def _with_means(self, ctx: stock.EmbeddingBagCollectionContext, awaitable: Any) -> Any:
        if not self.late_means:
            return awaitable
        if ctx.divisor is None:
            raise ValueError(
                "torch_ops.torchrec: row-wise means need the collection's own input_dist, which "
                "managed collisions do not call. Use PoolingType.SUM for those tables."
            )
        awaitable.callbacks.append(functools.partial(self._divide, ctx.divisor))
        return awaitable

    def _divide(self, counts: torch.Tensor, sums: KeyedTensor) -> KeyedTensor:
        names, widths = sums.keys(), sums.length_per_key()
        layout = tuple(names)  # Resharding changes it.
        if layout not in self.count_of_column:
            place_of = {name: place for place, name in enumerate(self.late_means, 1)}
            places = [place_of.get(name, 0) for name in names]
            self.count_of_column[layout] = jagged.places_of_columns(places, widths, counts.device)
        means = jagged.averaged(sums.values(), counts, self.count_of_column[layout])
        return KeyedTensor(names, widths, means)
