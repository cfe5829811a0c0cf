"""Reads FBGEMM's `fused_params` with FBGEMM's meaning, and refuses what our kernels lack."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

import torch
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    SplitTableBatchedEmbeddingBagsCodegen,
)
from torch import Tensor
from torchrec import DataType, EmbeddingBagConfig
from torchrec.distributed.embedding_sharding import USE_ONE_TBE_PER_TABLE
from torchrec.distributed.types import BoundsCheckMode
from torchrec.distributed.utils import convert_to_fbgemm_types, merge_fused_params

from torch_ops._interop.torchrec import internals

# The update kernel's rule for each optimizer, and FBGEMM's names for its states.
RULES = {
    EmbOptimType.EXACT_SGD: ("sgd", ()),
    EmbOptimType.EXACT_ADAGRAD: ("adagrad", ("sum",)),
    EmbOptimType.EXACT_ROWWISE_ADAGRAD: ("rowwise_adagrad", ("sum",)),
    EmbOptimType.ADAM: ("adam", ("exp_avg", "exp_avg_sq")),
}
FLOATING = (DataType.FP32, DataType.FP16, DataType.BF16)
# They change no result of tables that lie whole in a device's memory.
WITHOUT_EFFECT = {
    USE_ONE_TBE_PER_TABLE,
    "cache_algorithm",
    "cache_load_factor",
    "cache_precision",
    "cache_reserved_memory",
    "cache_sets",
    "embedding_table_index_type",
    "embedding_table_offset_type",
    "enforce_hbm",
    "multipass_prefetch_config",
    "prefetch_pipeline",
    "use_experimental_tbe",
}
_FBGEMM = inspect.signature(SplitTableBatchedEmbeddingBagsCodegen.__init__).parameters
# The value of each option that asks for nothing. FBGEMM's own momentum is that of LARS.
_OFF = {name: parameter.default for name, parameter in _FBGEMM.items()} | {"momentum": 0}
_OTHER_NAMES = {"lr": "Call it learning_rate", "betas": "Pass beta1 and beta2"}


@dataclass
class Options:
    optimizer: EmbOptimType
    learning_rate: float
    eps: float
    beta1: float
    beta2: float
    stochastic_rounding: bool
    gradient_clipping: bool
    max_gradient: float
    output_dtype: SparseType

    @classmethod
    def of(cls, fused_params: Mapping[str, Any] | None) -> "Options":
        given = fused_params or {}
        return cls(*(given.get(field.name, _FBGEMM[field.name].default) for field in fields(cls)))


def refuse(table: str, lacked: str, instead: str) -> NoReturn:
    raise ValueError(
        f"torch_ops.torchrec: table {table!r} asks for {lacked}, which this sharder does not take. "
        f"{instead}. TorchRec's own EmbeddingBagCollectionSharder has more of FBGEMM's options."
    )


def check_table(config: EmbeddingBagConfig) -> None:
    table = config.name
    if config.data_type not in FLOATING:
        refuse(table, f"data_type={config.data_type.name}", "Use FP32, FP16 or BF16")
    for name in ("use_virtual_table", "stash_weights"):
        if getattr(config, name):
            refuse(table, name, "Leave it out")


def check_optimizer(table: str, weight: Tensor, fused_params: dict[str, Any] | None) -> None:
    optimizers = internals.optimizers_applied_to(weight)
    if len(optimizers) > 1:
        refuse(table, "several optimizers", "Call apply_optimizer_in_backward once for it")
    applied = {}
    for optimizer, arguments in optimizers:
        applied = {"optimizer": internals.fbgemm_type_of(optimizer), **arguments}
    check_options(table, convert_to_fbgemm_types(merge_fused_params(fused_params, applied)))


def check_options(table: str, fused_params: Mapping[str, Any]) -> None:
    options = Options.of(fused_params)
    if options.optimizer not in RULES:
        refuse(
            table,
            f"the optimizer {_name_of(options.optimizer)}",
            "Name SGD, Adagrad or Adam of torch.optim, or torchrec.optim.RowWiseAdagrad",
        )
    if options.output_dtype not in (SparseType.FP32, SparseType.FP16, SparseType.BF16):
        refuse(table, f"output_dtype={options.output_dtype}", "Use FP32, FP16 or BF16")
    known = WITHOUT_EFFECT | vars(options).keys()
    for name, value in fused_params.items():
        if name == "bounds_check_mode":
            check_bounds_mode(table, value)
        elif name not in known and (name not in _OFF or value != _OFF[name]):
            refuse(table, f"{name}={value}", _OTHER_NAMES.get(name, "Leave that option out"))


def check_reshardable(table: str, fused_params: Mapping[str, Any] | None) -> None:
    if Options.of(fused_params).optimizer is EmbOptimType.ADAM:
        raise ValueError(
            f"torch_ops.torchrec: TorchRec's resharding would lose Adam's second moments of table "
            f"{table!r}. Save a checkpoint, and load it into a model with the new plan."
        )


def check_bounds_mode(table: str, mode: BoundsCheckMode | None) -> None:
    if mode not in (None, BoundsCheckMode.FATAL, BoundsCheckMode.NONE):
        refuse(
            table,
            f"bounds_check_mode={BoundsCheckMode(mode).name}",
            "An id outside its table is always an error, so bring the ids into range first",
        )


def _name_of(optimizer: EmbOptimType | type[torch.optim.Optimizer]) -> str:
    if isinstance(optimizer, type):
        return f"{optimizer.__module__}.{optimizer.__name__}"
    return str(getattr(optimizer, "name", optimizer))
