#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"
#include "ops/common/tables/checks.h"

namespace gpuops::embedding {

using Embedding = Operator<"embedding", decltype(ops::embedding)>;
using Backward = Operator<"embedding_backward", decltype(ops::embedding_backward)>;
using SparseBackward = Operator<"_embedding_sparse_backward", decltype(ops::embedding_backward)>;
using Accumulate = Operator<"embedding_accumulate_", decltype(ops::embedding_accumulate_)>;
using AccumulateSorted =
    Operator<"embedding_accumulate_sorted_", decltype(ops::embedding_accumulate_sorted_)>;

}  // namespace gpuops::embedding
