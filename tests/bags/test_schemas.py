"""Users' programs and saved models depend on these signatures."""

import pytest
import torch
from support.bags import OPERATORS, every_call, run, small_arguments
from support.schemas import assert_schema_is

OPTIONS = (
    'str mode="mean", *, Tensor? per_sample_weights=None, bool include_last_offset=False, '
    "SymInt? padding_idx=None, bool scale_grad_by_freq=False"
)
SCHEMAS = [
    f"embedding_bag(Tensor weight, Tensor indices, Tensor? offsets=None, {OPTIONS}, "
    "bool sparse=False) -> Tensor",
    "embedding_bag_max(Tensor weight, Tensor indices, Tensor? offsets=None, *, "
    "bool include_last_offset=False, SymInt? padding_idx=None) "
    "-> (Tensor values, Tensor max_positions)",
    "embedding_bag_backward(Tensor grad, Tensor indices, Tensor? offsets, SymInt num_rows, "
    f"{OPTIONS}, ScalarType? dtype=None, Tensor? max_positions=None) -> Tensor",
    "embedding_bag_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
    f"Tensor? offsets=None, {OPTIONS.replace('mode', 'pooling')}, float alpha=1.0, "
    "Tensor? scale=None, Tensor? max_positions=None) -> ()",
    "_embedding_bag_dots(Tensor grad, Tensor weight, Tensor indices, Tensor? offsets, "
    "bool include_last_offset, SymInt? padding_idx, bool unrounded=False) -> Tensor",
]


@pytest.mark.parametrize("schema", SCHEMAS, ids=OPERATORS)
def test_schema_is_fixed(schema):
    assert_schema_is(schema)


@every_call
def test_meta_result_describes_the_real_one(device, op, mode):
    arguments = small_arguments(op, mode, device, torch.bfloat16)
    on_meta = {name: x.to("meta") if torch.is_tensor(x) else x for name, x in arguments.items()}
    real, meta = run(op, arguments), run(op, on_meta)
    assert meta.is_meta
    assert (meta.shape, meta.stride(), meta.dtype) == (real.shape, real.stride(), real.dtype)
