// Decides how an embedding call runs on the GPU. Pure host code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/common/device_limits.h"
#include "kernels/embedding/bag_plan.h"
#include "kernels/embedding/teams.h"
#include "kernels/embedding/views.h"

namespace gpuops::embedding {

struct LookupPlan {
  Teams teams;
  int rows_per_thread;
  int64_t blocks;
};

LookupPlan plan_lookup(const TableView& table, int64_t ids, const DeviceLimits& limits);

struct AccumulateProblem {
  int64_t ids;
  int64_t num_rows;
  int64_t width;
  Dtype grad_dtype;
  Dtype table_dtype;
  int vector_limit;  // the most elements, a power of two, that alignment lets one load take
  Write write;
  bool may_skip = false;  // some ids may be padding or outside the shard
  bool presorted = false;
  bool is_sparse = false;       // only the rows that are hit are written, one after another
  std::optional<int64_t> bags;  // how many, if the gradients are those of bags
};

AccumulateProblem problem_of(const AccumulateArgs& args);

// How the ids of one row come together.
enum class Grouping : uint8_t {
  kNothing,        // there are no ids or no columns
  kPresorted,      // the caller has sorted them
  kPrivateTables,  // tiny table: each team sums into its own copy, with no sort
  kRankSort,       // small batch: each id counts the ids before it
  kGridRadixSort,  // two launches for all passes, where launch latency would dominate
  kCubRadixSort,   // millions of ids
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
  int64_t queue_offset = 0;
};

// Where in the workspace a sorted list of unfinished sums lies.
struct PartialsLayout {
  int64_t size = 0;
  int64_t entries_offset = 0;
  int64_t counts_offset = 0;
  int64_t sums_offset = 0;
};

struct PrivateTablesPlan {
  Teams teams{};
  int chunk = 0;  // ids for each team
  int64_t slices = 0;
  PartialsLayout partials;  // row by row, one sum for each slice of the ids
};

// One pass over a sorted list. A block takes a tile of the list and each team a chunk of the tile.
struct SumLevel {
  int64_t size;
  Teams teams;
  int chunk;  // whole batches of loads
  int tile;
  int64_t tiles;
  PartialsLayout partials;  // each tile's first and last runs; empty when no run crosses tiles
};

// Where in the workspace the distinct rows of a sorted list are counted.
struct RowCountLayout {
  int64_t counts_offset = 0;  // for each entry, the distinct rows up to it
  int64_t scratch_offset = 0;
  int64_t scratch_bytes = 0;
};

struct AccumulatePlan {
  Grouping grouping = Grouping::kNothing;
  MembersLayout members;
  SortPlan sort;
  RowCountLayout row_count;
  PrivateTablesPlan private_tables;
  std::vector<SumLevel> levels;  // each sums the partials of the one before
  // Of an overwritten table, the first rows are all zeroed while the sort runs. Of the rest, only
  // those that no id hit are.
  int64_t rows_zeroed_first = 0;
  int64_t rows_zeroed_if_missed = 0;
  int64_t workspace_bytes = 0;
};

// The bytes that CUB's algorithms need, which only CUB can tell: they vary with its release.
struct ScratchSizes {
  int64_t (*of_sort)(int64_t ids, int row_bits);
  int64_t (*of_row_count)(int64_t ids);
};

AccumulatePlan plan_accumulate(const AccumulateProblem& problem, const DeviceLimits& limits,
                               const ScratchSizes& scratch);

}  // namespace gpuops::embedding
