#include "kernels/segments/group_plan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

constexpr int64_t kStartBytes = sizeof(uint16_t);

int bits_of(int64_t rows) {
  return static_cast<int>(std::bit_width(static_cast<uint32_t>(rows - 1) | 1U));
}

// They share a word with a position.
int most_low_bits(int64_t ids) { return std::min(kRadixMaxDigitBits, 32 - bits_of(ids)); }

// Every SM gets as many tiles. The buckets are small enough that few have to be cut, and that every
// SM has some.
BucketPlan plan_buckets(int64_t ids, int64_t rows, const DeviceLimits& limits,
                        WorkspaceLayout& workspace) {
  const int64_t tiles =
      at_most(round_up(ceil_div(ids, kBucketTile), limits.sm_count), kBucketMaxTiles);
  const int64_t tile =
      std::max<int64_t>(round_up(ceil_div(ids, tiles), kBucketThreads), kBucketMinTile);

  const int64_t wanted = std::max<int64_t>(ids / kBucketTile / 2, limits.sm_count);
  int low_bits = 0;
  const auto buckets = [&] { return ceil_div(rows, int64_t{1} << low_bits); };
  while (buckets() > at_most(wanted, kMaxBuckets) && low_bits < most_low_bits(ids)) ++low_bits;

  BucketPlan plan{.low_bits = low_bits,
                  .buckets = static_cast<int>(buckets()),
                  .tile = static_cast<int>(tile),
                  .tiles = static_cast<int>(ceil_div(ids, tile)),
                  .chunks = static_cast<int>(buckets() + ids / kBucketTile)};
  plan.totals_offset = workspace.reserve(kBucketTotalsBytes);
  plan.words_offset = workspace.reserve(ids * int64_t{sizeof(uint32_t)});
  plan.tile_starts_offset = workspace.reserve(kStartBytes * plan.tiles * (plan.buckets + 1));
  plan.chunks_offset = workspace.reserve(int64_t{plan.chunks} * kBucketChunkBytes);
  plan.chunk_entries_offset = workspace.reserve(ids * int64_t{sizeof(Entry)});
  plan.chunk_starts_offset = workspace.reserve(kStartBytes * plan.chunks * ((1 << low_bits) + 1));
  return plan;
}

}  // namespace

Grouping choose_sort(int64_t ids, int64_t rows, const DeviceLimits& limits) {
  if (ids <= kRankSortQuickIds) return Grouping::kRankSort;
  const bool fits_buckets = ids <= int64_t{kBucketMaxTiles} * kBucketTile && rows > kMaxBuckets &&
                            rows <= int64_t{kMaxBuckets} << most_low_bits(ids);
  if (fits_buckets) return Grouping::kBucketSort;
  if (ids <= kRankSortMaxIds) return Grouping::kRankSort;
  if (ids <= int64_t{limits.sm_count} * kRadixMaxSpan) return Grouping::kGridRadixSort;
  return Grouping::kCubRadixSort;
}

SortPlan plan_sort(Grouping grouping, int64_t ids, int64_t rows, const DeviceLimits& limits,
                   const ScratchSizes& scratch, WorkspaceLayout& workspace) {
  const int64_t list_bytes = ids * int64_t{sizeof(Entry)};
  SortPlan sort{.row_bits = bits_of(rows), .entries_offset = workspace.reserve(list_bytes)};
  if (grouping == Grouping::kBucketSort) {
    sort.buckets = plan_buckets(ids, rows, limits, workspace);
    return sort;
  }
  if (grouping == Grouping::kGridRadixSort) {
    sort.passes = static_cast<int>(ceil_div(sort.row_bits, kRadixMaxDigitBits));
    // The kernel reads digit counts four at a time.
    sort.digit_bits = std::max(static_cast<int>(ceil_div(sort.row_bits, sort.passes)), 2);
    sort.span = static_cast<int>(round_up(ceil_div(ids, limits.sm_count), kRadixThreads));
    sort.blocks = static_cast<int>(ceil_div(ids, sort.span));
    sort.scratch_bytes = (sort.blocks * kStartBytes) << sort.digit_bits;
    sort.descents_offset = workspace.reserve(sort.blocks);
    sort.queue_offset = workspace.reserve(sizeof(uint64_t));
  } else if (grouping == Grouping::kCubRadixSort) {
    sort.scratch_bytes = scratch.of_sort(ids, sort.row_bits);
  } else {
    return sort;
  }
  sort.spare_entries_offset = workspace.reserve(list_bytes);
  sort.scratch_offset = workspace.reserve(sort.scratch_bytes);
  return sort;
}

std::string_view name_of(Grouping grouping) {
  constexpr std::array kNames = {"nothing",   "presorted",   "private_tables",  "shared_rows",
                                 "rank_sort", "bucket_sort", "grid_radix_sort", "cub_radix_sort"};
  return kNames.at(static_cast<size_t>(grouping));
}

GroupsPlan plan_groups(int64_t ids, int64_t num_rows, const DeviceLimits& limits,
                       const ScratchSizes& scratch) {
  if (ids == 0) return {};
  WorkspaceLayout workspace;
  GroupsPlan plan{.grouping = choose_sort(ids, num_rows, limits)};
  if (plan.grouping == Grouping::kBucketSort) {  // which writes straight to the caller's list
    plan.sort.row_bits = bits_of(num_rows);
    plan.sort.buckets = plan_buckets(ids, num_rows, limits, workspace);
  } else {
    plan.sort = plan_sort(plan.grouping, ids, num_rows, limits, scratch, workspace);
  }
  plan.workspace_bytes = workspace.bytes();
  return plan;
}

PlanSummary summarize(const GroupsPlan& plan) {
  return {"groups",
          name_of(plan.grouping),
          {},
          {{"row_bits", plan.sort.row_bits}, {"buckets", plan.sort.buckets.buckets}}};
}

}  // namespace gpuops::segments
