#pragma once

#include "ops/common/scatter_operators.h"

namespace gpuops::scatter {

using Scatter = Operator<"scatter", decltype(ops::scatter)>;
using SegmentReduce = Operator<"segment_reduce", decltype(ops::segment_reduce)>;
using Softmax = Operator<"scatter_softmax", decltype(ops::scatter_softmax)>;
using Propagate = Operator<"propagate", decltype(ops::propagate)>;

// Graph and the derivatives call these. schema.cpp says what their arguments mean.
using GroupEdges =
    Operator<"_group_edges", at::Tensor(Maybe, const at::Tensor&, c10::SymInt, c10::SymInt)>;
using GroupedSoftmax = Operator<"_scatter_softmax", at::Tensor(const at::Tensor&, const at::Tensor&,
                                                               c10::SymInt, Maybe)>;
using Dots = Operator<"_edge_dots", at::Tensor(const at::Tensor&, const at::Tensor&, Maybe, Maybe,
                                               bool, Maybe, Maybe, Maybe, Maybe, Maybe, bool)>;

}  // namespace gpuops::scatter
