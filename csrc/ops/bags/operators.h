#pragma once

#include "gpuops/gpuops.h"
#include "ops/bags/call.h"
#include "ops/common/operator.h"

namespace gpuops::bags {

using Bag = Operator<"embedding_bag", decltype(ops::embedding_bag)>;
using BagMax = Operator<"embedding_bag_max", decltype(ops::embedding_bag_max)>;
using Backward = Operator<"embedding_bag_backward", decltype(ops::embedding_bag_backward)>;
using SparseBackward =
    Operator<"_embedding_bag_sparse_backward", decltype(ops::embedding_bag_backward)>;
using Accumulate = Operator<"embedding_bag_accumulate_", decltype(ops::embedding_bag_accumulate_)>;
using Dots = Operator<"_embedding_bag_dots",
                      at::Tensor(const at::Tensor&, const at::Tensor&, const at::Tensor&,
                                 const OptionalTensor&, bool, OptionalId, bool)>;

// EmbeddingTables and its optimizers call these. schema.cpp explains them.
using Ints = at::IntArrayRef;
using PoolTables =
    Operator<"_pool_tables", at::Tensor(at::TensorList, const at::Tensor&, const OptionalTensor&,
                                        Ints, Ints, const OptionalTensor&)>;
using StackIds =
    Operator<"_stack_ids", std::tuple<at::Tensor, at::Tensor, at::Tensor>(
                               const at::Tensor&, const OptionalTensor&, const OptionalTensor&,
                               c10::SymIntArrayRef, Ints, c10::SymIntArrayRef, c10::SymIntArrayRef,
                               c10::SymInt, c10::SymInt, at::ScalarType)>;
using TableDots =
    Operator<"_table_dots", at::Tensor(const at::Tensor&, at::TensorList, const at::Tensor&,
                                       const OptionalTensor&, Ints)>;

}  // namespace gpuops::bags
