"""TorchRec's `EmbeddingBagCollection` on one device, with one lookup for all its tables."""

import types
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torchrec import EmbeddingBagCollection, KeyedJaggedTensor, KeyedTensor
from torchrec.modules.embedding_modules import get_embedding_names_by_table
from torchrec.sparse.tensor_dict import maybe_td_to_kjt

from torch_ops._interop.torchrec.jagged import even_offsets, samples_of
from torch_ops.nn.embedding_tables import pool_tables

Model = TypeVar("Model", bound=nn.Module)


def convert(model: Model) -> Model:
    """Makes each unsharded `EmbeddingBagCollection` in `model` look up all its tables at once.

    `model` may be such a collection itself, and is returned. A collection keeps its class, results,
    parameters and state dict. With an optimizer from `torch_ops.optim`, no gradient of a table's
    size is stored.
    """
    collections: list[Any] = [
        module for module in model.modules() if type(module) is EmbeddingBagCollection
    ]
    if not collections:
        raise ValueError(
            f"torch_ops.torchrec.convert: {type(model).__name__} holds no EmbeddingBagCollection "
            "that is unsharded and of TorchRec's own class"
        )
    # TorchRec finds what to shard or quantise by its exact class, so only the instance changes.
    for collection in collections:
        tables = collection.embedding_bag_configs()
        collection.gpuops_keys = [list(table.feature_names) for table in tables]
        collection.gpuops_names = [n for own in get_embedding_names_by_table(tables) for n in own]
        collection.gpuops_widths = [t.embedding_dim for t in tables for _ in t.feature_names]
        collection.forward = types.MethodType(forward, collection)
    return model


def forward(self, features: KeyedJaggedTensor) -> KeyedTensor:  # type: ignore[no-untyped-def]
    weights: list[Tensor] = []
    means: list[int] = []
    for bag in self.embedding_bags.values():
        weights.append(bag.weight)
        means.append(int(bag.mode == "mean"))
    features = maybe_td_to_kjt(features, None)
    pooled = _pool(features, weights, means, self.gpuops_keys, self.is_weighted())
    return KeyedTensor(keys=self.gpuops_names, length_per_key=self.gpuops_widths, values=pooled)


# TorchRec's pipelines trace the model, and what follows depends on the batch.
@torch.fx.wrap
def _pool(
    features: KeyedJaggedTensor,
    weights: list[Tensor],
    means: list[int],
    keys: list[list[str]],
    is_weighted: bool,
) -> Tensor:
    """One lookup for each run of tables that have one dtype."""
    runs: list[Tensor] = []
    first = 0
    for end in range(1, len(weights) + 1):
        if end == len(weights) or weights[end].dtype != weights[first].dtype:
            runs.append(
                _pool_run(
                    features, weights[first:end], means[first:end], keys[first:end], is_weighted
                )
            )
            first = end
    return runs[0] if len(runs) == 1 else torch.cat(runs, 1)


def _pool_run(
    features: KeyedJaggedTensor,
    weights: list[Tensor],
    means: list[int],
    keys: list[list[str]],
    is_weighted: bool,
) -> Tensor:
    wanted: list[str] = []
    tables: list[int] = []
    for table, own in enumerate(keys):
        wanted += own
        tables += [table] * len(own)
    samples = samples_of(features)
    if wanted != features.keys():
        places = {key: place for place, key in enumerate(features.keys())}
        for key in wanted:
            if key not in places:
                raise KeyError(f"EmbeddingBagCollection: the batch lacks the feature '{key}'")
        features = features.permute([places[key] for key in wanted])
    id_weights = features.weights() if is_weighted else None
    sparse = [False] * len(weights)
    pooled = pool_tables(
        weights, tables, means, sparse, features.values(), even_offsets(features), id_weights
    ).float()
    if len(samples) == 0:
        return pooled
    columns = pooled.split([weights[table].size(1) for table in tables], 1)
    return torch.cat([columns[place][samples[key]] for place, key in enumerate(wanted)], 1)
