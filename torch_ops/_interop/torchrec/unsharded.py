"""TorchRec's `EmbeddingBagCollection` on one device, with one lookup for all its tables."""

import itertools
from typing import Any, TypeVar

import torch
import torchrec
from torch import Tensor, nn
from torchrec import KeyedJaggedTensor, KeyedTensor
from torchrec.modules.embedding_modules import get_embedding_names_by_table
from torchrec.sparse.tensor_dict import maybe_td_to_kjt

from torch_ops._interop.torchrec import bags
from torch_ops.nn import EmbeddingTables

Model = TypeVar("Model", bound=nn.Module)


class EmbeddingBagCollection(torchrec.EmbeddingBagCollection):
    """TorchRec's module of that name, looked up as one `EmbeddingTables`.

    It has the same arguments, results, parameters and state dict. With an optimizer from
    `torch_ops.optim`, no gradient of a table's size is stored.
    """

    def forward(self, features: KeyedJaggedTensor) -> KeyedTensor:
        features = maybe_td_to_kjt(features, None)
        configs = self.embedding_bag_configs()
        runs = itertools.groupby(
            configs, lambda table: self.embedding_bags[table.name].weight.dtype
        )
        pooled = [self._pool(list(tables), features) for _, tables in runs]
        return KeyedTensor(
            keys=list(itertools.chain(*get_embedding_names_by_table(configs))),
            length_per_key=[table.embedding_dim for table in configs for _ in table.feature_names],
            values=pooled[0] if len(pooled) == 1 else torch.cat(pooled, 1),
        )

    def _pool(self, configs: list[Any], features: KeyedJaggedTensor) -> Tensor:
        keys = [key for table in configs for key in table.feature_names]
        numbers = [i for i, table in enumerate(configs) for _ in table.feature_names]
        samples = bags.samples_of(features)
        if keys != features.keys():
            places = {key: place for place, key in enumerate(features.keys())}
            if missing := [key for key in keys if key not in places]:
                raise KeyError(f"EmbeddingBagCollection: the batch lacks the features {missing}")
            features = features.permute([places[key] for key in keys])
        tables = EmbeddingTables.from_bags(
            [self.embedding_bags[table.name] for table in configs], features=numbers
        )
        weights = features.weights() if self.is_weighted() else None
        pooled: Tensor = tables(features.values(), bags.even_offsets(features), weights).float()
        if not samples:
            return pooled
        columns = pooled.split([configs[number].embedding_dim for number in numbers], 1)
        return torch.cat([own[samples[key]] for own, key in zip(columns, keys, strict=True)], 1)


def convert(model: Model) -> Model:
    """Turns each of TorchRec's `EmbeddingBagCollection`s in `model` into ours, in place.

    `model` may be such a collection itself, and is returned. Weights and optimizers stay as they
    are. To shard a model, leave it unconverted and use `EmbeddingBagCollectionSharder`.
    """
    collections = [module for module in model.modules() if type(module) in _CONVERTIBLE]
    if not collections:
        raise ValueError(
            f"torch_ops.torchrec.convert: {type(model).__name__} holds no EmbeddingBagCollection "
            "that is unsharded and of TorchRec's own class"
        )
    for collection in collections:
        collection.__class__ = EmbeddingBagCollection
    return model


_CONVERTIBLE = (torchrec.EmbeddingBagCollection, EmbeddingBagCollection)
