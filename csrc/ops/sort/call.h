// A call of any sort operator, once its arguments have been checked.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

#include "ops/common/parse.h"

namespace gpuops::sort {

using OptionalDtype = std::optional<at::ScalarType>;
using TensorPair = std::tuple<at::Tensor, at::Tensor>;

struct Call {
  DimSet axes;  // the sorted dims; a 0-d tensor has none
  bool descending = false;
};

// What a backend reads and writes, all of one shape. In place, a source is its own destination.
// A tensor that the call does not have is undefined.
struct Tensors {
  at::Tensor source_keys;
  at::Tensor keys;
  at::Tensor indices;
  at::Tensor source_values;
  at::Tensor values;
};

}  // namespace gpuops::sort
