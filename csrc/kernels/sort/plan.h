// Decides how a sort runs on the GPU. Pure host code.
#pragma once

#include "kernels/common/device_limits.h"
#include "kernels/common/plan_summary.h"
#include "kernels/common/strided_layout.h"
#include "kernels/sort/problem.h"

namespace gpuops::sort {

// A tensor as slices of positions.
struct View {
  void* data = nullptr;
  int element_bytes = 0;
  StridedLayout slices;
  StridedLayout positions;
};

// A block sorts one tile of each of a few slices, with a team of threads for each.
struct BlockPlan {
  int run;  // items for each thread
  int team_threads;
  int slices;
  int threads;
  int pitch;  // items between the slices in shared memory
  int tile;
  int cluster;    // tiles that are sorted together
  int64_t tiles;  // for each slice; the last cluster may have empty ones
  int64_t blocks;
  int shared_bytes;
  int max_shared_bytes;
};

enum class Strategy : uint8_t {
  kBlock,   // a block or a cluster reads and writes each slice once
  kMerges,  // the clusters' sorted runs are merged in pairs, one launch a level
  kRadix,   // CUB sorts one huge slice, or one group of slices of short keys, after another
};

struct Plan {
  Strategy strategy;
  Dtype dtype;
  bool descending;
  bool is_in_place;
  bool has_positions;  // keys alone carry none
  int64_t slices;
  int64_t length;
  std::array<View, kSlots> views;
  BlockPlan block;
  int merges = 0;
  int group = 1;  // slices that the radix sort takes at once, with their numbers above their ranks
  int64_t group_keys_offset = 0;
  int64_t spare_keys_offset = 0;
  std::array<int64_t, 2> positions_offsets = {};
  int64_t scratch_offset = 0;
  int64_t scratch_bytes = 0;
  bool scratch_is_in_indices = false;
  int64_t workspace_bytes = 0;
};

// False if a tensor's slices or positions have more than StridedLayout::kMaxRank dims after
// merging.
bool can_plan(const Problem& problem);

// Longer slices need a workspace, and their kSourceValues must lie apart from kValues.
int longest_in_one_pass(Dtype dtype, const DeviceLimits& limits);

// The bytes that CUB's radix sort needs, which only CUB can tell: they vary with its release.
using RadixScratchSize = int64_t (*)(int64_t length, int key_bytes);

Plan plan_sort(const Problem& problem, const DeviceLimits& limits, RadixScratchSize radix_scratch);
PlanSummary summarize(const Plan& plan);

// Whether a warp that walks `view` does better across the slices than along one.
GPUOPS_HOST_DEVICE inline bool is_column_wise(const View& view) {
  const auto [slices, slice_stride] = view.slices.dims[0];
  return slices > 1 && slice_stride > 0 && slice_stride < view.positions.dims[0].stride;
}

}  // namespace gpuops::sort
