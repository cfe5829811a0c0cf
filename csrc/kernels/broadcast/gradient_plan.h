// Decides how the gradients of a broadcast are summed on the GPU. Pure host code.
#pragma once

#include <variant>

#include "kernels/broadcast/tile_plan.h"

#include "kernels/reduce/plan.h"

namespace gpuops::broadcast {

inline constexpr int kGradients = kSlots - kLhsGrad;

// What a sweep does with a gradient's terms.
enum class Fold : uint8_t {
  kNone,  // the gradient is not wanted
  kKeep,
  kAlongRow,
  kDownColumn,
};

// One walk over the broadcast shape, seen as a batch of matrices. A team of lanes owns a tile of
// the columns and a chunk of the rows. `row_teams` teams join their chunks into one split.
struct Sweep {
  Op op;
  int lanes;      // a power of two
  int row_teams;  // a power of two
  int chunk;
  bool interleaves;  // those teams take the rows of a split in turn, and not a range each

  bool has_quads;  // a lane's columns are adjacent; otherwise they lie `lanes` apart
  // Set for the usual sweep: no weight, one dim of rows, and one dtype and adjacent columns in all
  // that it streams.
  std::optional<Dtype> plain_dtype;
  int row_vector;  // if not 0, a team walks along one row, with this many columns in a load
  int64_t columns;
  int tile_columns;
  int64_t column_tiles;
  int64_t rows;
  int64_t splits;
  int64_t teams;
  int64_t blocks;
  Operand operands[kSlots];
  Access access[kSlots];
  int64_t column_strides[kSlots];
  int64_t step_strides[kSlots];  // between a thread's rows
  Fold folds[kGradients];
  int64_t partial_strides[kGradients];  // between column tiles or splits, whichever it folds
  JointLayout row_layout;
  JointLayout batch;
};

// One operand's gradient as a product of `grad` and the other operand.
struct GradientTiles {
  Tiles tiles;
  Operand out;
  int64_t split_stride;
  Panel result;
  Panel own;  // its strides are along the rows and the columns
};

// Where a pass leaves partial sums, the reduction engine finishes the gradient.
struct Finish {
  Slot slot;
  int64_t partials_offset;
  int64_t workspace_offset;
  reduce::Plan plan;
};

struct Pass {
  std::variant<Sweep, GradientTiles> kernel;
  std::vector<Finish> finishes;
  int64_t workspace_bytes = 0;
};

struct GradientPlan {
  std::vector<Pass> passes;  // they take turns with the workspace
  int64_t workspace_bytes = 0;
};

GradientPlan plan_gradients(const Problem& problem, const Backward& backward,
                            const DeviceLimits& limits);
PlanSummary summarize(const GradientPlan& plan);

}  // namespace gpuops::broadcast
