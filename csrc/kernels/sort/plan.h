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

// A block sorts one tile of each of a few slices, with a team of threads for each. A thread alone
// takes as many short slices as fill its run.
struct BlockPlan {
  int tile;
  int pitch;  // slots for a tile in shared memory
  int team_threads;
  int slices;
  int threads;
  bool sets_ends_apart;  // see digits.cuh
  int64_t tiles;         // for each slice
  int64_t blocks;
  // In shared memory the keys come first, then the order of their slots, then the slices' offsets.
  int slots_start;
  int offsets_start;
  int shared_bytes;
  int max_shared_bytes;
};

// How a block's threads share out the keys of its tile.
enum class Walk : uint8_t {
  kPacked,    // in every tensor the keys are adjacent and in order
  kOwnSlice,  // a thread stays in one slice, and its neighbours take the next columns
  kAny,
};

enum class Strategy : uint8_t {
  kBlock,   // a block reads and writes each slice once
  kMerges,  // the blocks' sorted runs are merged in pairs, one launch a level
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
  int group = 1;                // slices that the radix sort reads and writes at once
  bool numbers_slices = false;  // above their ranks, so that one sort takes the whole group
  std::array<int64_t, 2> keys_offsets = {};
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

// For the tensors that the blocks read and write, some of which may be in the workspace.
Walk choose_walk(const Plan& plan, std::span<const View> views);

// Where a block keeps element `index` of an array in shared memory. A gap after each run puts
// the threads on different banks, and one after each warp's runs does that for slices.
GPUOPS_HOST_DEVICE constexpr int skewed(int index, int element_bytes) {
  return index + ((index >> 5) + (index >> 10)) * (element_bytes == 2 ? 2 : 1);
}

// Whether a warp that walks `view` does better across the slices than along one.
GPUOPS_HOST_DEVICE inline bool is_column_wise(const View& view) {
  const auto [slices, slice_stride] = view.slices.dims[0];
  return slices > 1 && slice_stride > 0 && slice_stride < view.positions.dims[0].stride;
}

}  // namespace gpuops::sort
