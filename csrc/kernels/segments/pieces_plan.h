// Decides how pieces.cuh runs. Pure host code.
#pragma once

#include <array>

#include "kernels/common/plan_summary.h"
#include "kernels/common/teams.h"
#include "kernels/segments/problem.h"

namespace gpuops::segments {

struct PiecesProblem {
  int64_t entries;
  int64_t rows_to_fill;  // if they are empty: all, or none
  int64_t width;
  int vector;
  int element_bytes;
  int state_bytes;
  bool is_grouped;  // else each entry is a row of its own
  bool is_sliced;   // rows go through the L2 a tile of columns at a time
};

// One launch of merge_pieces.cuh.
struct MergeLevel {
  Teams teams;
  uint32_t span;
  int windows;  // for each block
  int64_t blocks;
};

struct PiecesPlan {
  Teams teams;
  bool is_sliced;  // a tile of columns is finished before the next begins
  int share;       // entries for each team
  int row_tile;    // rows that may be empty, for each block
  int64_t entry_tiles;
  int64_t row_tiles;
  std::array<MergeLevel, 5> merges;  // enough for 2^35 entries
  int merge_count;
  int64_t workspace_bytes;  // the partials

  [[nodiscard]] GPUOPS_HOST_DEVICE int tile() const { return share * teams.teams; }
  [[nodiscard]] int64_t blocks() const { return (entry_tiles + row_tiles) * teams.column_tiles; }
};

PiecesPlan plan_pieces(const PiecesProblem& problem, const DeviceLimits& limits);
PlanSummary summarize(const PiecesPlan& plan);

}  // namespace gpuops::segments
