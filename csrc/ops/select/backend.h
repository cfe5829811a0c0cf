// The operators, written once over a backend that has these functions, which get checked arguments
// and results that are not empty:
//
//   static void topk(const TopK&, const TopKTensors&);
//   static void nearest(const Nearest&, const at::Tensor& distances);
#pragma once

#include <c10/util/accumulate.h>
#include <torch/library.h>

#include "ops/common/results.h"
#include "ops/common/views.h"
#include "ops/select/checks.h"

namespace gpuops::select {

// For a backend that goes on with other operators.
struct TopKTensors {
  const at::Tensor& source;
  const at::Tensor& values;
  const at::Tensor& indices;
  int64_t dim;
};

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(TopKOp::name, TORCH_FN(topk));
    m.impl(NearestOp::name, TORCH_FN(nearest));
  }

 private:
  static TensorPair topk(const at::Tensor& self, c10::SymInt k, int64_t dim, bool largest,
                         OptionalDtype index_dtype) {
    const at::SymDimVector shape = check_topk(self, k, dim, index_dtype.value_or(at::kLong));
    at::Tensor values = empty_beside(self, shape, self.scalar_type());
    at::Tensor indices = empty_beside(self, shape, index_dtype.value_or(at::kLong));
    if (wants_only_shapes(values) || values.numel() == 0) return {values, indices};

    const at::Tensor source = self.dim() > 0 ? self : self.view(1);
    dim = dim < 0 ? dim + source.dim() : dim;
    const bool is_last = dim == source.dim() - 1;
    const Walkable slices(is_last ? source : source.movedim(dim, -1), source.dim() - 1);
    const int64_t length = source.size(dim);
    Backend::topk({.dtype = dtype_of(source),
                   .largest = largest,
                   .slices = source.numel() / length,
                   .length = static_cast<uint32_t>(length),
                   .k = static_cast<uint32_t>(self.dim() > 0 ? k.expect_int() : 1),
                   .source = address_to_read(slices.tensor),
                   .starts = slices.layout,
                   .stride = length > 1 ? slices.tensor.stride(-1) : 1,
                   .values = address_to_write(values),
                   .indices = address_to_write(indices),
                   .index_dtype = dtype_of(indices),
                   .inner = c10::multiply_integers(source.sizes().slice(dim + 1))},
                  {source, values, indices, dim});
    return {std::move(values), std::move(indices)};
  }

  static TensorPair nearest(const at::Tensor& x, const at::Tensor& y, c10::SymInt k,
                            std::string_view metric_name) {
    const Metric metric = parse_metric(metric_name);
    const at::SymDimVector shape = check_nearest(x, y, k);
    at::Tensor distances = empty_beside(x, shape, x.scalar_type());
    at::Tensor indices = empty_beside(x, shape, at::kLong);
    if (wants_only_shapes(distances) || distances.numel() == 0) return {distances, indices};

    const at::IntArrayRef batch = distances.sizes().slice(0, distances.dim() - 2);
    const auto for_each_batch = [&](const at::Tensor& points) {
      at::DimVector sizes(batch);
      sizes.append({points.size(-2), points.size(-1)});
      return Walkable(points.sizes().equals(sizes) ? points : points.expand(sizes),
                      std::ssize(batch));
    };
    const Walkable queries = for_each_batch(x);
    const Walkable points = for_each_batch(y);
    Backend::nearest({.dtype = dtype_of(x),
                      .metric = metric,
                      .batches = c10::multiply_integers(batch),
                      .width = x.size(-1),
                      .k = static_cast<uint32_t>(k.expect_int()),
                      .queries = points_of(queries),
                      .points = points_of(points),
                      .distances = address_to_write(distances),
                      .indices = static_cast<int64_t*>(address_to_write(indices))},
                     distances);
    return {std::move(distances), std::move(indices)};
  }

  static Points points_of(const Walkable& batches) {
    const at::Tensor& tensor = batches.tensor;
    return {address_to_read(tensor), tensor.size(-2), batches.layout, tensor.stride(-2),
            tensor.stride(-1)};
  }
};

}  // namespace gpuops::select
