"""The catalog leaves no operator out, and its check notices a call that went wrong."""

import pytest
import torch
from export.calls import Calls
from support.catalog import all_examples, for_each
from support.catalog_embedding import accumulate, lookup

pytestmark = pytest.mark.torch_internals

# No graph holds these: they return no tensor and write none, or only eager code calls them.
EAGER_ONLY = {
    "_plan_reduce",
    "_start_plans",
    "_finish_plans",
    "_accumulate_into",
    "_update_tables_",
    "_is_accumulating",
    "_set_gradient_dtype",
    "_embedding_sparse_backward",
    "_embedding_bag_sparse_backward",
}


def test_every_operator_has_an_example():
    names = (name.partition("::") for name in torch._C._dispatch_get_all_op_names())
    registered = {operator for namespace, _, operator in names if namespace == "gpuops"}
    covered = {example.operator for example in all_examples()}
    assert covered == registered - EAGER_ONLY, "add it to tests/support/catalog_<family>.py"


@for_each(all_examples())
def test_example_lists_as_many_writes_as_the_schema(example):
    name, _, overload = example.operator.partition(".")
    schema = torch._C._get_schema(f"gpuops::{name}", overload)
    assert len(example.writes) == sum(argument.is_write for argument in schema.arguments)


def test_a_dropped_write_is_noticed():
    calls = Calls(accumulate)
    with pytest.raises(AssertionError, match="accumulate, argument after the call"):
        calls.assert_matched_by(lambda _: [torch.zeros(())], calls.arguments("cpu"))


def test_a_wrong_gradient_is_noticed():
    def skip_row_0(groups):
        ((weight, indices),) = groups
        return [torch.ops.gpuops.embedding(weight, indices, 0)]

    calls = Calls(lookup)
    with pytest.raises(AssertionError, match="lookup, gradient"):
        calls.assert_matched_by(skip_row_0, calls.arguments("cpu", training=True))
