// Decides how a sum of runs goes on the GPU. Pure host code.
#pragma once

#include <vector>

#include "kernels/common/plan_summary.h"
#include "kernels/common/teams.h"
#include "kernels/segments/group_plan.h"
#include "kernels/segments/problem.h"

namespace gpuops::segments {

struct Problem {
  int64_t ids;
  int64_t num_rows;
  int64_t width;
  Dtype value_dtype;
  Dtype table_dtype;
  int vector_limit;  // the most elements, a power of two, that alignment lets one load take
  Write write;
  bool may_skip = false;  // some ids may be padding or outside the shard
  bool presorted = false;
  bool is_sparse = false;         // only the rows that are hit are written, one after another
  bool is_sum_of_rows = true;     // each id adds its own row of the values, as it is
  bool needs_whole_rows = false;  // in one team; the width is then at most kMaxLanes vectors
};

Problem problem_of(const Job& job);

// Where in the workspace a sorted list of unfinished runs lies.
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

struct SharedRowsPlan {
  int vector = 1;
  int threads = 0;  // a power of two
  uint32_t id_tiles = 0;
  int tile = 0;  // vectors of a row for each warp
  int64_t blocks = 0;
};

// One pass over a sorted list. A block takes a tile of the list and each team a chunk of the tile.
struct Level {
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

struct Plan {
  Grouping grouping = Grouping::kNothing;
  SortPlan sort;
  RowCountLayout row_count;
  PrivateTablesPlan private_tables;
  SharedRowsPlan shared_rows;
  std::vector<Level> levels;  // each reduces the partials of the one before
  // Of an overwritten table, the first rows are all zeroed while the sort runs. Of the rest, only
  // those that no id hit are.
  int64_t rows_zeroed_first = 0;
  int64_t rows_zeroed_if_missed = 0;
  int64_t workspace_bytes = 0;
};

Plan plan_segments(const Problem& problem, const DeviceLimits& limits, const ScratchSizes& scratch);
PlanSummary summarize(const Plan& plan);

}  // namespace gpuops::segments
