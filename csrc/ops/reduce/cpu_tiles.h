// Cuts a tensor into tiles that ATen reduces on one thread each.
#pragma once

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include <algorithm>
#include <numeric>

#include "kernels/common/integer_math.h"
#include "ops/reduce/call.h"

namespace gpuops::reduce {

class Tiles {
 public:
  // ATen gives a tensor this small to one thread of its own accord.
  static bool are_needed_for(const at::Tensor& self) {
    return self.numel() >= at::internal::GRAIN_SIZE;
  }

  // Reduced dims grow first, so that the partial results are few.
  Tiles(const at::Tensor& self, const DimSet& axes)
      : sizes_(self.sizes()), tile_(self.dim(), 1), axes_(axes) {
    at::DimVector dims(self.dim());
    std::iota(dims.begin(), dims.end(), 0);
    std::ranges::stable_sort(
        dims, {}, [&](int64_t dim) { return std::pair(sizes_[dim] == 1, self.stride(dim)); });
    // Two tiles or more make a parallel region, inside which ATen starts no threads.
    const int64_t budget = std::min(kTileElements, self.numel() / 2);
    grow(dims.front(), kRunElements);
    std::ranges::stable_partition(dims, [&](int64_t dim) { return axes[dim]; });
    for (const int64_t dim : dims) grow(dim, budget);
  }

  // The input's shape, with each reduced dim as long as it has tiles.
  [[nodiscard]] at::DimVector partials_shape() const {
    at::DimVector shape = sizes_;
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (axes_[dim]) shape[dim] = tiles_along(dim);
    }
    return shape;
  }

  // Calls visit(a tile of self, its place in partials), in parallel.
  void for_each(const at::Tensor& self, const at::Tensor& partials, const auto& visit) const {
    int64_t count = 1;
    for (size_t dim = 0; dim < sizes_.size(); ++dim) count *= tiles_along(dim);
    at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
      const at::AutoDispatchBelowADInplaceOrView guard;  // workers do not inherit the caller's
      for (int64_t number = begin; number < end; ++number) {
        const auto [tile, place] = cut(self, partials, number);
        visit(tile, place);
      }
    });
  }

 private:
  static constexpr int64_t kTileElements = 1 << 18;  // in float32, it stays in L2
  static constexpr int64_t kRunElements = 512;       // adjacent in memory, for vector loops

  void grow(int64_t dim, int64_t budget) {
    const int64_t across = c10::multiply_integers(tile_) / tile_[dim];
    tile_[dim] = std::min(sizes_[dim], budget / across);
  }

  [[nodiscard]] int64_t tiles_along(size_t dim) const { return ceil_div(sizes_[dim], tile_[dim]); }

  [[nodiscard]] std::pair<at::Tensor, at::Tensor> cut(at::Tensor tile, at::Tensor place,
                                                      int64_t number) const {
    for (int64_t dim = std::ssize(sizes_); dim-- > 0;) {
      const int64_t tiles = tiles_along(dim);
      if (tiles == 1) continue;
      const int64_t index = number % tiles;
      const int64_t start = index * tile_[dim];
      number /= tiles;
      tile = tile.slice(dim, start, start + tile_[dim]);
      place =
          axes_[dim] ? place.narrow(dim, index, 1) : place.slice(dim, start, start + tile_[dim]);
    }
    return {std::move(tile), std::move(place)};
  }

  at::DimVector sizes_;
  at::DimVector tile_;
  DimSet axes_;
};

}  // namespace gpuops::reduce
