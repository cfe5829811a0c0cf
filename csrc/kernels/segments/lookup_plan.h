// Decides how a lookup runs on the GPU. Pure host code.
#pragma once

#include "kernels/common/device_limits.h"
#include "kernels/common/plan_summary.h"
#include "kernels/common/rows.h"
#include "kernels/common/small_divisor.h"

namespace gpuops::segments {

struct LookupPlan {
  int vector;  // the elements of a word
  int words_per_thread;
  int64_t row_words;
  int64_t words;
  SmallDivisor by_period;  // row_words, or a block's words if those are fewer
  uint32_t max_rows;       // that a block's words belong to
  int64_t blocks;
  int64_t workspace_bytes = 0;
};

LookupPlan plan_lookup(const TableView& table, int64_t ids, const DeviceLimits& limits);
PlanSummary summarize(const LookupPlan& plan);

}  // namespace gpuops::segments
