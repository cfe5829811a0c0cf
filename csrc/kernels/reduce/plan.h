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
  kGathered,       // stepped, gapped or permuted elements, which shared memory puts in order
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
  int staged_words = 0;  // of shared memory, where the rows come through it
};

// gathered.cuh explains lines. A *row* is one step of the dim that is closest in memory.
struct GatherPlan {
  // What an offset gains each time an index passes the end of a dim.
  struct Carry {
    uint32_t reciprocal;  // with `shift`, it divides by the elements up to that end
    int shift;
    uint32_t gain;  // modulo 2^32, as offsets are
  };

  Dtype dtype{};
  uint32_t lines = 1;  // in a block
  uint32_t line_length = 0;
  uint32_t pitch = 0;  // between lines in shared memory
  // Adjacent lanes load elements `hop` apart. After 2^lap_bits hops they start again, one further
  // on.
  uint32_t hop = 1;
  int lap_bits = 0;
  // Where rows are too long for that, adjacent lanes take the lines of adjacent rows.
  uint32_t row_tiles = 0;
  uint32_t row_length = 0;
  uint32_t lines_per_row = 0;  // at most
  uint32_t stride = 0;         // of the innermost dim
  int carry_count = 0;
  Carry carries[StridedLayout::kMaxRank - 1] = {};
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
  GatherPlan gather;
  MergePlan group_merge;  // with three stages, it leaves `merge` one partial for each group
  MergePlan merge;
  int64_t groups_offset = 0;
  int stages = 0;
  int64_t workspace_bytes = 0;
};

// False if the kept or the reduced dims remain more than StridedLayout::kMaxRank after merging.
bool can_plan(const Problem& problem);

Plan plan_reduce(const Problem& problem, const DeviceLimits& limits);
PlanSummary summarize(const Plan& plan);

}  // namespace gpuops::reduce
