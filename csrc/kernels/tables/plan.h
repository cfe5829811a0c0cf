// Decides how an optimizer's step runs on the GPU. Pure host code.
#pragma once

#include "kernels/segments/plan.h"
#include "kernels/tables/problem.h"

namespace gpuops::tables {

// Wider loads of half types would leave a lane more states than it has registers.
inline constexpr int kUpdateVector = 4;

struct UpdatePlan {
  segments::Plan sums;  // has the start of the workspace
  int vector;
  int window;  // the columns of one pass over the sorted ids: a power of two
  int64_t windows;
  int64_t tables_offset;
  int64_t workspace_bytes;
};

UpdatePlan plan_update(const Step& step, const DeviceLimits& limits,
                       const segments::ScratchSizes& scratch);
PlanSummary summarize(const UpdatePlan& plan);

}  // namespace gpuops::tables
