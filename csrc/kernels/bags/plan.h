// Decides how bags run on the GPU. Pure host code.
#pragma once

#include "kernels/bags/problem.h"
#include "kernels/segments/plan.h"

namespace gpuops::bags {

struct PoolPlan {
  Teams teams;
  int64_t blocks = 0;
  // One for each kBagChunk ids, or none if no bag can be long. Each may hold one chunk's partial.
  int64_t windows = 0;
  int merges = 0;
  int64_t owners_offset = 0;
  int64_t partials_offset = 0;
  int64_t workspace_bytes = 0;
};

PoolPlan plan_pool(const PoolArgs& args);
PlanSummary summarize(const PoolPlan& plan);

// Where in the workspace the ids of bags are listed.
struct MembersLayout {
  int64_t rows_offset = 0;
  int64_t bags_offset = 0;
  int64_t sizes_offset = 0;
};

struct SharePlan {
  segments::Plan sums;  // has the start of the workspace
  MembersLayout members;
  int64_t workspace_bytes;
};

SharePlan plan_share_out(const segments::Job& job, const Bags& bags, const DeviceLimits& limits,
                         const segments::ScratchSizes& scratch);
inline PlanSummary summarize(const SharePlan& plan) { return segments::summarize(plan.sums); }

struct BagDotsPlan {
  int vector;
  int lanes;  // for each id; a power of two
  int64_t blocks;
  MembersLayout members;
  int64_t workspace_bytes;
};

BagDotsPlan plan_bag_dots(const BagDotsArgs& args);
PlanSummary summarize(const BagDotsPlan& plan);

}  // namespace gpuops::bags
