// Decides how bags run on the GPU. Pure host code.
#pragma once

#include "kernels/bags/problem.h"
#include "kernels/segments/plan.h"

namespace gpuops::bags {

// A feature, and how a block is laid over its rows.
struct PlannedFeature : Feature {
  uint8_t vector;
  uint8_t lanes;
  bool stores_vectors;
  bool found_long_bags = false;  // the kernels set it in the first feature, for all
  uint32_t column_tiles;
};

struct PoolPlan {
  std::vector<PlannedFeature> features;
  bool is_small = false;  // and of one feature
  bool orders_features = false;
  int bags_per_team = 1;
  int64_t blocks_per_feature = 0;
  int64_t widest = 0;
  // One for each kBagChunk ids, or none if no bag can be long. Each may hold one chunk's partial.
  int64_t windows = 0;
  int64_t window_bytes = 0;
  int window_blocks = 0;  // the most that go over them
  int merges = 0;
  int64_t order_offset = 0;
  int64_t owners_offset = 0;
  int64_t partials_offset = 0;
  int64_t workspace_bytes = 0;  // which begins with the features
};

PoolPlan plan_pool(const PoolFeaturesArgs& args, const DeviceLimits& limits);
PlanSummary summarize(const PoolPlan& plan);

// For a kernel that takes each id alone. Its workspace holds the features.
struct IdsPlan {
  int lanes;
  int64_t blocks;
  int64_t workspace_bytes;
};

IdsPlan plan_stack(const StackArgs& args);
IdsPlan plan_feature_dots(const FeatureDotsArgs& args);
PlanSummary summarize(const IdsPlan& plan);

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
