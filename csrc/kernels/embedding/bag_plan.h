// Decides how bags are pooled on the GPU. Their gradients go through plan.h. Pure host code.
#pragma once

#include "kernels/common/workspace_layout.h"
#include "kernels/embedding/teams.h"

namespace gpuops::embedding {

struct PoolPlan {
  Teams teams;
  // One for each kBagChunk ids, or none if no bag can be long. Each may hold one chunk's partial.
  int64_t windows = 0;
  int merges = 0;
  int64_t owners_offset = 0;
  int64_t partials_offset = 0;
  int64_t workspace_bytes = 0;
};

PoolPlan plan_pool(const PoolArgs& args);

// Where in the workspace the ids of bags are listed.
struct MembersLayout {
  int64_t rows_offset = 0;
  int64_t bags_offset = 0;
  int64_t sizes_offset = 0;
};

MembersLayout reserve_members(WorkspaceLayout& workspace, int64_t ids, int64_t bags);

struct BagDotsPlan {
  int vector;
  int lanes;  // for each id; a power of two
  int64_t blocks;
  MembersLayout members;
  int64_t workspace_bytes;
};

BagDotsPlan plan_bag_dots(const BagDotsArgs& args);

}  // namespace gpuops::embedding
