// The items of a batch, as pointers, sizes and strides. None is empty.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/common/dtype.h"
#include "kernels/common/strided_layout.h"

namespace gpuops::aggregates {

// Two tensors whose elements pair up in memory order.
struct FlatPair {
  const void* x;
  void* y;
  int64_t size;
  int64_t position;  // in the call's lists
};

// Any other two. A launch has room for a tenth as many.
struct StridedPair : FlatPair {
  StridedLayout x_layout;
  StridedLayout y_layout;
};

// Pairs of one dtype.
struct Pairs {
  Dtype dtype;
  std::vector<FlatPair> flat;
  std::vector<StridedPair> strided;
};

// One scalar for each position, or with a stride of 0 the same for all.
struct Scalars {
  const void* data;
  Dtype dtype;
  int64_t stride;
};

// One for each position, contiguous.
struct DotResults {
  void* data;
  Dtype dtype;
};

// A factor of a product. Its width is the rows of lhs or the columns of rhs.
struct Factor {
  const void* data;
  int64_t width_stride;
  int64_t depth_stride;
};

struct Product {
  Factor lhs;
  Factor rhs;
  void* out;  // contiguous
  int64_t rows;
  int64_t columns;
  int64_t depth;  // may be 0
};

}  // namespace gpuops::aggregates
