// Decides how a lookup runs on the GPU. Its gradient is a plain job for segments/. Pure host code.
#pragma once

#include "kernels/common/plan_summary.h"
#include "kernels/common/rows.h"
#include "kernels/common/teams.h"

namespace gpuops::embedding {

struct LookupPlan {
  Teams teams;
  int rows_per_thread;
  int64_t blocks;
  int64_t workspace_bytes = 0;
};

LookupPlan plan_lookup(const TableView& table, int64_t ids, const DeviceLimits& limits);
PlanSummary summarize(const LookupPlan& plan);

}  // namespace gpuops::embedding
