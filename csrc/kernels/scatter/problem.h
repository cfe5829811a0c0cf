// Messages along edges, as pointers and strides. The CPU code shares them.
//
// A scatter is the case where edge i leaves row i, and its gradient the one where it enters row i.
#pragma once

#include "kernels/segments/problem.h"

namespace gpuops::scatter {

using segments::Groups;
using segments::Ids;

enum class Reduce : uint8_t { kSum, kMean, kMax, kMin, kProduct };

// A tensor as rows along one dim, whose columns are all its other dims.
struct Slices {
  void* data = nullptr;
  Dtype dtype = Dtype::kFloat32;
  int64_t row_stride = 0;
  StridedLayout columns;
};

// A factor for each edge, or for each edge and head, in the type in which the rows are summed.
struct Weights {
  const void* data = nullptr;
  int64_t edge_stride = 0;
  int64_t head_stride = 0;
  int64_t head_width = INT64_MAX;  // in columns
};

struct Edges {
  uint32_t count;
  Ids sources;  // each end has no data if edge i lies at its row i
  Ids targets;
  Groups by_target = {};
  uint32_t* neighbours = nullptr;  // the source of each of those entries
};

// The messages of an earlier amax or amin, and its result. An edge counts only in the columns
// where its message won.
struct Contest {
  Slices rivals;
  Weights weights;
  Slices extremes;
  bool is_reversed = false;  // the rivals lie at these edges' targets
};

struct Propagation {
  Edges edges;
  int64_t width;
  Slices x;
  Weights weights;
  Contest contest;  // with one, x and out have the rivals' accumulator type, and it is a sum
  Reduce reduce;
  Slices out;
  bool keeps_empty_rows = false;  // else they become zero
  bool includes_out = false;      // its old value is one more of each row that has an edge
  // It has no groups, weights or contest. Unlike a sum, it keeps the sign of a zero.
  bool only_copies = false;

  // Without groups, edge i is all of row i of `out`, which is then new and contiguous.
  [[nodiscard]] bool is_grouped() const { return edges.by_target.offsets != nullptr; }
};

// For each edge and head, the product of its source's row of x and its target's row of y.
struct EdgeDots {
  Edges edges;
  int64_t heads;
  int64_t head_width;
  Slices x;
  Slices y;
  Contest contest;
  void* out;  // contiguous, in the accumulator type
};

}  // namespace gpuops::scatter
