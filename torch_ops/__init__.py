"""gpuops: fast, repeatable CUDA operators for the memory-bound work of a training step.

To speed up a model without rewriting it:

    enable()        sends PyTorch's own accumulations by index, such as `index_add`, to gpuops
    patch(model)    moves a model's `nn.Embedding` and `nn.EmbeddingBag` modules to gpuops

To call the operators yourself, on CUDA or on the CPU:

    scatters        scatter, segment_reduce, scatter_softmax, propagate, Graph
    embeddings      embedding, embedding_bag, and their backward and accumulate forms
    reductions      sum, mean, prod, max, min, amax, amin, argmax, argmin, logsumexp, reduce
    broadcasts      broadcast, broadcast_reduce
    sorts           sort, sort_by_key, topk, nearest
    many tensors    multi_dot, multi_axpy_, multi_mm

A name that ends in `_` writes in place. The help of each operator's function has an example, and
the import registers the operator itself in `torch.ops.gpuops`.

`torch_ops.nn` has the embedding modules, and `torch_ops.optim` has optimizers for their tables.
Import `torch_ops.torchrec` for TorchRec's sharder, and `torch_ops.word2vec` to train word vectors.
"""

import importlib
from typing import TYPE_CHECKING

from torch_ops import _cpu_only, _interop, _library, nn, optim
from torch_ops._functions.aggregates import multi_axpy_, multi_dot, multi_mm
from torch_ops._functions.bags import (
    embedding_bag,
    embedding_bag_accumulate_,
    embedding_bag_backward,
    embedding_bag_max,
)
from torch_ops._functions.broadcast import (
    broadcast,
    broadcast_accumulate_,
    broadcast_reduce,
    broadcast_reduce_accumulate_,
)
from torch_ops._functions.embedding import (
    embedding,
    embedding_accumulate_,
    embedding_accumulate_sorted_,
    embedding_backward,
)
from torch_ops._functions.reduce import (
    amax,
    amin,
    argmax,
    argmin,
    logsumexp,
    mean,
    prod,
    reduce,
    reduce_accumulate_,
)
from torch_ops._functions.reduce import max as max
from torch_ops._functions.reduce import min as min
from torch_ops._functions.reduce import sum as sum
from torch_ops._functions.results import (
    DistancesAndIndices,
    KeysAndValues,
    ValuesAndIndices,
    ValuesAndMaxPositions,
)
from torch_ops._functions.scatter import propagate, scatter, scatter_softmax, segment_reduce
from torch_ops._functions.select import nearest, topk
from torch_ops._functions.sort import sort, sort_, sort_by_key, sort_by_key_
from torch_ops._functions.word2vec import word2vec_step_
from torch_ops._graph import Graph
from torch_ops._library import BuildInfo, build_info
from torch_ops._patch import is_patched, patch, unpatch
from torch_ops._plans import Plan, ReducePlan, plan_reduce, plans
from torch_ops._switch import CallCount, Report, Switch, disable, enable, is_enabled

# max, min and sum are left out, so that `from torch_ops import *` keeps Python's own.
__all__ = [
    "BuildInfo",
    "CallCount",
    "DistancesAndIndices",
    "Graph",
    "KeysAndValues",
    "Plan",
    "ReducePlan",
    "Report",
    "Switch",
    "ValuesAndIndices",
    "ValuesAndMaxPositions",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "broadcast",
    "broadcast_accumulate_",
    "broadcast_reduce",
    "broadcast_reduce_accumulate_",
    "build_info",
    "disable",
    "embedding",
    "embedding_accumulate_",
    "embedding_accumulate_sorted_",
    "embedding_backward",
    "embedding_bag",
    "embedding_bag_accumulate_",
    "embedding_bag_backward",
    "embedding_bag_max",
    "enable",
    "is_enabled",
    "is_patched",
    "logsumexp",
    "mean",
    "multi_axpy_",
    "multi_dot",
    "multi_mm",
    "nearest",
    "nn",
    "optim",
    "patch",
    "plan_reduce",
    "plans",
    "prod",
    "propagate",
    "reduce",
    "reduce_accumulate_",
    "scatter",
    "scatter_softmax",
    "segment_reduce",
    "sort",
    "sort_",
    "sort_by_key",
    "sort_by_key_",
    "topk",
    "unpatch",
    "word2vec_step_",
]
__version__ = build_info().version

_library.load()
_interop.register()
if _cpu_only_reason := build_info().cpu_only_reason:
    _cpu_only.warn_if_gpu_is_visible(_cpu_only_reason)

# Type checkers would take any name for one of this module's.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("torchrec", "word2vec"):
            return importlib.import_module(f"torch_ops.{name}")
        raise AttributeError(f"module 'torch_ops' has no attribute {name!r}")
