// On a whole tensor, ATen rounds partial results to half types, and its order of additions follows
// the number of threads. So it gets one widened tile at a time, and then the tiles' results.

#include <ATen/ops/empty.h>

#include "ops/reduce/apply_map.h"
#include "ops/reduce/backend.h"
#include "ops/reduce/cpu_tiles.h"

namespace gpuops::reduce {
namespace {

// A mean is left as a sum.
at::Tensor reduce_one_dim(Op op, const at::Tensor& elements, int64_t dim) {
  switch (op) {
    case Op::kProd:
      return elements.prod(dim, /*keepdim=*/true);
    case Op::kMax:
      return elements.amax(dim, /*keepdim=*/true);
    case Op::kMin:
      return elements.amin(dim, /*keepdim=*/true);
    case Op::kLogSumExp:
      return elements.logsumexp(dim, /*keepdim=*/true);
    default:
      return elements.sum(dim, /*keepdim=*/true);
  }
}

// Dim by dim, because ATen sums as a tree along one dim only.
at::Tensor reduce_tile(const Reduction& reduction, const at::Tensor& tile) {
  at::DimVector dims = reduction.dims();
  std::ranges::stable_sort(dims, std::greater(), [&](int64_t dim) { return tile.size(dim); });
  at::Tensor result = apply_map(reduction.op, reduction.map, tile);
  for (const int64_t dim : dims) result = reduce_one_dim(reduction.op, result, dim);
  return result;
}

// The result is unrounded, and keeps the reduced dims.
at::Tensor reduce_in_tiles(Reduction reduction, const at::Tensor& self) {
  if (!Tiles::are_needed_for(self)) return reduce_tile(reduction, self);
  const Tiles tiles(self, reduction.axes);
  at::Tensor partials =
      at::empty(tiles.partials_shape(), self.options().dtype(accumulator_of(self.scalar_type())));
  tiles.for_each(self, partials, [&](const at::Tensor& tile, const at::Tensor& place) {
    place.copy_(reduce_tile(reduction, tile));
  });
  const auto is_reduced = [&](int64_t dim) { return partials.size(dim) == 1; };
  if (std::ranges::all_of(reduction.dims(), is_reduced)) return partials;
  reduction.map = Map::kIdentity;
  return reduce_in_tiles(reduction, partials);
}

void write_values(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
  const at::Tensor& out = outputs.values;
  // Even a sum of one element turns -0.0 into 0.0. A 0-d tensor takes dim 0 for that.
  at::Tensor result = self.dim() == 0
                          ? reduce_one_dim(reduction.op, reduce_tile(reduction, self), 0)
                          : reduce_in_tiles(reduction, self);
  if (reduction.op == Op::kMean) result = result.div(self.numel() / out.numel());
  if (outputs.adds_to_values) {
    out.add_(result.view_as(out));
  } else {
    out.copy_(result.view_as(out));
  }
}

void write_indices(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
  const at::DimVector dims = reduction.dims();
  const at::Tensor input = dims.size() == 1 ? self : self.flatten();
  const int64_t dim = dims.size() == 1 ? dims.front() : 0;
  const auto [values, indices] = reduction.op == Op::kArgMax ? input.max(dim) : input.min(dim);
  outputs.indices.copy_(indices.view_as(outputs.indices));
  if (outputs.values.defined()) outputs.values.copy_(values.view_as(outputs.values));
}

struct CpuBackend {
  static void reduce(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
    if (outputs.either().numel() == 0) return;
    if (gives_indices(reduction.op)) {
      write_indices(reduction, self, outputs);
    } else {
      write_values(reduction, self, outputs);
    }
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::reduce
