// Decides how a word2vec step runs on the GPU. Pure host code.
#pragma once

#include "kernels/common/plan_summary.h"
#include "kernels/word2vec/problem.h"

namespace gpuops::word2vec {

struct Plan {
  int vector;
  uint32_t examples_per_warp;
  int warps_per_block;
  int64_t blocks;
  int64_t shared_bytes;
  int64_t workspace_bytes = 0;
};

// There must be an example.
Plan plan_word2vec(const Problem& args, const DeviceLimits& limits);
PlanSummary summarize(const Plan& plan);

}  // namespace gpuops::word2vec
