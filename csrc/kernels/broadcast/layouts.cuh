#pragma once

#include "kernels/broadcast/layouts.h"
#include "kernels/broadcast/tuning.h"
#include "kernels/common/integer_math.h"

namespace gpuops::broadcast {

// Exact for an index whose top bit is clear.
__device__ inline uint32_t quotient(uint32_t index, const IndexMap::Extent& dim) {
  const auto reciprocal = static_cast<uint32_t>((dim.reciprocal + UINT32_MAX) >> 32);
  return __umulhi(index, reciprocal) >> (31 - __clz(static_cast<uint32_t>(dim.size) - 1));
}
__device__ inline uint64_t quotient(uint64_t index, const IndexMap::Extent& dim) {
  return __umul64hi(index, dim.reciprocal) >> (63 - __clzll(dim.size - 1));
}

template <typename Index>
__device__ __forceinline__ int64_t offset_of(const IndexMap& map, Index index) {
  const auto peel = [&](const IndexMap::Extent& dim) {
    const Index inner = index;
    index = quotient(index, dim);
    return (inner - index * static_cast<Index>(dim.size)) * dim.stride;
  };
  if (map.rank == 1) return index * map.dims[0].stride;
  if (sizeof(Index) == sizeof(uint32_t) && map.rank == 2) {
    const int64_t offset = peel(map.dims[0]);
    return offset + index * map.dims[1].stride;
  }
  int64_t offset = 0;
#pragma unroll 1
  for (int dim = 0; dim < map.rank - 1; ++dim) offset += peel(map.dims[dim]);
  return offset + index * map.dims[map.rank - 1].stride;
}

// The offsets of quads, whose elements must be asked for in order. Mostly those lie in one run of
// the innermost dim, and then they follow from the first.
template <typename Index>
class QuadOffsets {
 public:
  __device__ explicit QuadOffsets(const IndexMap& map) : map_(map) {}

  __device__ __forceinline__ int64_t of(Index quads_index, int i) const {
    const IndexMap::Extent& inner = map_.dims[0];
    if (i == 0) {
      first_ = offset_of(map_, quads_index);
      in_run_ =
          map_.rank == 1
              ? kQuad
              : (quotient(quads_index, inner) + 1) * static_cast<Index>(inner.size) - quads_index;
    }
    return i == 0 || i < in_run_ ? first_ + i * inner.stride
                                 : offset_of<Index>(map_, quads_index + i);
  }

 private:
  const IndexMap& map_;
  mutable int64_t first_ = 0;
  mutable Index in_run_ = 0;
};

// Removes the innermost coordinate from a row-major index, and returns it.
__device__ inline int64_t take_coordinate(int64_t& index, int64_t size) {
  if (size == 1) return 0;
  const int64_t inner = index;
  index = divide(index, size);
  return inner - index * size;
}

// Calls visit(coordinate, strides) for each dim.
template <typename Visit>
__device__ __forceinline__ void for_each_dim(const JointLayout& layout, int64_t index,
                                             const Visit& visit) {
#pragma unroll 1
  for (int dim = 0; dim < layout.rank; ++dim) {
    const JointLayout::Extent& extent = layout.dims[dim];
    visit(dim + 1 < layout.rank ? take_coordinate(index, extent.size) : index, extent.strides);
  }
}

}  // namespace gpuops::broadcast
