// Decides how a reduction runs on the GPU. Pure host code.
#pragma once

#include <cstdint>

#include "kernels/common/merge_plan.h"
#include "kernels/common/plan_summary.h"
#include "kernels/reduce/problem.h"

namespace gpuops::reduce {

enum class Strategy : uint8_t {
  kEmpty,          // there are no outputs
  kElementwise,    // nothing, or next to nothing, to reduce: a thread takes several outputs
  kShortRows,      // packed rows under 256 bytes: many rows a warp
  kRows,           // a row for a few lanes, a warp, a block or several blocks
  kOuterAndInner,  // as kRows, over contiguous runs that kept dims lie between
  kColumns,        // threads lie along the outputs, which are adjacent in memory
  kFoldedColumns,  // as kColumns, leaving the innermost reduced dim to the second stage
};

// What the first stage reads. Its outputs are numbered in the order of `kept`.
struct Shape {
  int64_t outputs = 0;
  int64_t length = 0;  // elements an output
  StridedLayout kept;
  StridedLayout reduced;
};

struct RowsPlan {
  int64_t pieces = 0;          // for each output
  int64_t pieces_per_run = 0;  // kOuterAndInner starts a new piece at each run; 0 otherwise
  int64_t all_steps = 0;       // if one warp took all of an output's pieces
  int steps = 1;               // pieces, or short rows, that a thread takes in turn
  int threads_per_output = 1;  // a power of two
};

struct ColumnsPlan {
  int vector = 1;  // adjacent columns for each thread
  int spread = 1;  // or single ones, a team's width apart
  int lanes = 1;
  int teams = 1;
  int64_t chunk = 0;  // rows for each team; a power of two
  int64_t column_tiles = 0;
};

struct Plan {
  Op op;
  Dtype dtype;
  Strategy strategy = Strategy::kEmpty;
  Shape shape;
  StridedLayout results;     // from a final output's number to its place in `out`
  int64_t count = 0;         // elements for each final output
  int64_t input_extent = 1;  // elements from the first to the end of the last
  Grid grid;
  int64_t shared_bytes = 0;
  int64_t splits = 1;  // first-stage blocks for each of its outputs
  RowsPlan rows;
  ColumnsPlan columns;
  MergePlan merge;
  int stages = 0;
  int64_t workspace_bytes = 0;
};

// False if the kept or the reduced dims remain more than StridedLayout::kMaxRank after merging.
bool can_plan(const Problem& problem);

Plan plan_reduce(const Problem& problem, const DeviceLimits& limits);
PlanSummary summarize(const Plan& plan);

}  // namespace gpuops::reduce
