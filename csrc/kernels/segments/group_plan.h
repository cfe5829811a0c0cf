// Decides how ids are grouped on the GPU. Pure host code.
#pragma once

#include "kernels/common/plan_summary.h"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/problem.h"

namespace gpuops::segments {

// How the ids of one row come together.
enum class Grouping : uint8_t {
  kNothing,        // there are no ids or no columns
  kPresorted,      // the caller has sorted them
  kPrivateTables,  // tiny table: each team sums into its own copy, with no sort
  kSharedRows,     // tiny batch: a warp for each id finds the equal ones, with no sort
  kRankSort,       // small batch: each id counts the ids before it
  kBucketSort,     // 11 to 20 bits: by the high bits in tiles, then by the low ones in buckets
  kGridRadixSort,  // two launches for all passes, where launch latency would dominate
  kCubRadixSort,   // millions of ids
};

struct BucketPlan {
  int low_bits = 0;  // a bucket's rows differ only in these
  int buckets = 0;
  int tile = 0;
  int tiles = 0;
  int chunks = 0;  // the most that there can be
  int64_t totals_offset = 0;
  int64_t words_offset = 0;
  int64_t tile_starts_offset = 0;
  int64_t chunks_offset = 0;
  int64_t chunk_entries_offset = 0;
  int64_t chunk_starts_offset = 0;
};

struct SortPlan {
  int row_bits = 0;
  int passes = 0;  // the grid radix sort's, like the three below
  int digit_bits = 0;
  int blocks = 0;
  int span = 0;  // entries for each block
  int64_t entries_offset = 0;
  int64_t spare_entries_offset = 0;
  int64_t scratch_offset = 0;
  int64_t scratch_bytes = 0;
  int64_t descents_offset = 0;
  int64_t queue_offset = 0;
  BucketPlan buckets;
};

// The bytes that CUB's algorithms need, which only CUB can tell: they vary with its release.
struct ScratchSizes {
  int64_t (*of_sort)(int64_t ids, int row_bits) = [](int64_t, int) { return int64_t{0}; };
  int64_t (*of_row_count)(int64_t ids) = [](int64_t) { return int64_t{0}; };
};

// `rows` counts the row of skipped ids, if there may be any.
Grouping choose_sort(int64_t ids, int64_t rows, const DeviceLimits& limits);
SortPlan plan_sort(Grouping grouping, int64_t ids, int64_t rows, const DeviceLimits& limits,
                   const ScratchSizes& scratch, WorkspaceLayout& workspace);
std::string_view name_of(Grouping grouping);

// For Groups that the caller keeps.
struct GroupsPlan {
  Grouping grouping = Grouping::kNothing;
  SortPlan sort;
  int64_t workspace_bytes = 0;
};

GroupsPlan plan_groups(int64_t ids, int64_t num_rows, const DeviceLimits& limits,
                       const ScratchSizes& scratch);
PlanSummary summarize(const GroupsPlan& plan);

}  // namespace gpuops::segments
