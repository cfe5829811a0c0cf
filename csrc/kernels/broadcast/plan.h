// Decides how a broadcast, with or without a reduction, runs on the GPU. Pure host code.
#pragma once

#include <variant>

#include "kernels/broadcast/tile_plan.h"
#include "kernels/common/merge_plan.h"
#include "kernels/common/plan_summary.h"

namespace gpuops::broadcast {

// An operand, walked by a flat index.
struct Walk {
  Operand operand;
  Access access;
  IndexMap map;
};

struct MapPlan {
  Op op;
  Dtype arithmetic;
  bool adds_to_out;
  // Set for the usual call: one dtype, 32-bit indices, and a dense `out` to overwrite.
  std::optional<Dtype> plain_dtype;
  int64_t size;
  Walk lhs;
  Walk rhs;
  Walk out;
  int64_t workspace_bytes = 0;
};

MapPlan plan_map(const Problem& problem, bool adds_to_out);
PlanSummary summarize(const MapPlan& plan);

// An operand of a reduction, whose quads lie along the terms or the outputs.
struct Source {
  Operand operand;
  Access access;
  IndexMap kept;
  IndexMap reduced;
};

// The argument of both streaming kernels.
struct Streams {
  Op op;
  bool is_rows;  // a few lanes take one output; otherwise a thread takes a quad of outputs
  int lanes;     // a power of two
  int64_t outputs;
  int64_t length;
  int64_t chunk;  // terms for each split; a power of two
  int64_t splits;
  int64_t blocks;
  Source lhs;
  Source rhs;
  Source weight;
  IndexMap out;
};

struct ReducePlan {
  Dtype arithmetic;
  Reduction reduction;
  Operand out;
  int64_t length;
  std::optional<Dtype> common_dtype;  // of the inputs
  std::variant<Streams, Tiles> first_stage;
  MergePlan merge;        // without outputs, the first stage writes the results
  StridedLayout results;  // from the second stage's outputs to their places
  int64_t workspace_bytes = 0;
};

ReducePlan plan_reduce(const Problem& problem, const Reduction& reduction,
                       const DeviceLimits& limits);
PlanSummary summarize(const ReducePlan& plan);

}  // namespace gpuops::broadcast
