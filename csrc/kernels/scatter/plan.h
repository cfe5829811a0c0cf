// Decides how scatters and their gradients run on the GPU. Pure host code.
#pragma once

#include <optional>

#include "kernels/scatter/problem.h"
#include "kernels/segments/pieces_plan.h"

namespace gpuops::scatter {

// The rows of x, if the job only copies them, and not in slices. A lookup does that sooner.
std::optional<TableView> table_to_look_up(const Propagation& job, const DeviceLimits& limits);
// Whether so many rows are empty that all of a dense result is best zeroed in one sweep.
bool zeroes_first(const Propagation& job);
segments::PiecesPlan plan_propagation(const Propagation& job, const DeviceLimits& limits);

struct SoftmaxPlan {
  segments::PiecesPlan sums;  // has the start of the workspace
  int64_t sums_offset;
  int64_t blocks;
  int64_t workspace_bytes;
};

SoftmaxPlan plan_softmax(const Propagation& job, const DeviceLimits& limits);
PlanSummary summarize(const SoftmaxPlan& plan);

struct EdgeDotsPlan {
  int vector;
  int lanes;  // for each edge; a power of two
  int64_t blocks_per_head;
  int64_t workspace_bytes = 0;
};

EdgeDotsPlan plan_edge_dots(const EdgeDots& job);
PlanSummary summarize(const EdgeDotsPlan& plan);

}  // namespace gpuops::scatter
