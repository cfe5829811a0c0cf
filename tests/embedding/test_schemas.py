"""Users' programs and saved models depend on these signatures."""

import pytest
import torch
from support.embedding import OPERATORS, SMALL, run
from support.schemas import assert_schema_is

SCHEMAS = [
    "embedding(Tensor weight, Tensor indices, SymInt? padding_idx=None, *, "
    "bool scale_grad_by_freq=False, bool sparse=False, SymInt? row_offset=None) -> Tensor",
    "embedding_backward(Tensor grad, Tensor indices, SymInt num_rows, SymInt? padding_idx=None, *, "
    "bool scale_grad_by_freq=False, ScalarType? dtype=None, SymInt? row_offset=None) -> Tensor",
    "embedding_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
    "SymInt? padding_idx=None, *, bool scale_grad_by_freq=False, float alpha=1.0, "
    "Tensor? scale=None, SymInt? row_offset=None) -> ()",
    "embedding_accumulate_sorted_(Tensor(a!) table, Tensor grad, Tensor sorted_indices, "
    "Tensor? positions=None, *, float alpha=1.0, Tensor? scale=None) -> ()",
]


@pytest.mark.parametrize("schema", SCHEMAS, ids=OPERATORS)
def test_schema_is_fixed(schema):
    assert_schema_is(schema)


@pytest.mark.parametrize("op", OPERATORS)
def test_meta_result_describes_the_real_one(device, op):
    arguments = SMALL.arguments(op, device, torch.bfloat16)
    on_meta = {name: x.to("meta") if torch.is_tensor(x) else x for name, x in arguments.items()}
    real, meta = run(op, arguments), run(op, on_meta)
    assert meta.is_meta
    assert (meta.shape, meta.stride(), meta.dtype) == (real.shape, real.stride(), real.dtype)
