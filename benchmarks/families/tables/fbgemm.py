"""FBGEMM's tables with their fastest settings. The package is imported only when they are made."""

import importlib
from collections.abc import Sequence

import torch
from torch import nn

FBGEMM = "fbgemm"


def fbgemm_tables(
    shapes: Sequence[tuple[int, int]], dtype: torch.dtype, optimizer: str, lr: float
) -> nn.Module:
    """They update themselves in the backward, with "sgd" or row-wise "adagrad"."""
    ops = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_training")
    precision = ops.SparseType.from_dtype(dtype)
    rules = {"sgd": ops.OptimType.EXACT_SGD, "adagrad": ops.OptimType.EXACT_ROWWISE_ADAGRAD}
    tables: nn.Module = ops.SplitTableBatchedEmbeddingBagsCodegen(
        [(*shape, ops.EmbeddingLocation.DEVICE, ops.ComputeDevice.CUDA) for shape in shapes],
        optimizer=rules[optimizer],
        learning_rate=lr,
        weights_precision=precision,
        output_dtype=precision,
        bounds_check_mode=ops.BoundsCheckMode.NONE,
        embedding_table_index_type=torch.int32,
        embedding_table_offset_type=torch.int32,
    )
    return tables
