#pragma once

#include "kernels/broadcast/layouts.h"
#include "kernels/broadcast/tuning.h"
#include "kernels/common/integer_math.h"
#include "kernels/common/vector.cuh"

namespace gpuops::broadcast {

// Exact for an index whose top bit is clear.
__device__ inline uint32_t quotient(uint32_t index, const IndexMap::Extent& dim) {
  const auto reciprocal = static_cast<uint32_t>((dim.reciprocal + UINT32_MAX) >> 32);
  return __umulhi(index, reciprocal) >> (31 - __clz(static_cast<uint32_t>(dim.size) - 1));
}
__device__ inline uint64_t quotient(uint64_t index, const IndexMap::Extent& dim) {
  return __umul64hi(index, dim.reciprocal) >> (63 - __clzll(dim.size - 1));
}

// A caller that knows the map's rank gives it as kRank, and gets code without branches.
template <typename Index, int kRank = 0>
__device__ __forceinline__ int64_t offset_of(const IndexMap& map, Index index) {
  const int rank = kRank > 0 ? kRank : map.rank;
  const auto peel = [&](const IndexMap::Extent& dim) {
    const Index inner = index;
    index = quotient(index, dim);
    return (inner - index * static_cast<Index>(dim.size)) * dim.stride;
  };
  if (rank == 1) return index * map.dims[0].stride;
  if (sizeof(Index) == sizeof(uint32_t) && rank == 2) {
    const int64_t offset = peel(map.dims[0]);
    return offset + index * map.dims[1].stride;
  }
  int64_t offset = 0;
#pragma unroll(kRank > 0 ? kRank : 1)
  for (int dim = 0; dim < rank - 1; ++dim) offset += peel(map.dims[dim]);
  return offset + index * map.dims[rank - 1].stride;
}

// The place of the quad at `index` of a map, whose offsets count from `start`. See quads.cuh.
template <typename Index, int kRank = 0>
struct MappedQuad {
  const IndexMap& map;
  Index index;
  int64_t start = 0;

  __device__ __forceinline__ int64_t first() const {
    return start + offset_of<Index, kRank>(map, index);
  }

  __device__ __forceinline__ Vector<int64_t, kQuad> all() const {
    const int rank = kRank > 0 ? kRank : map.rank;
    const IndexMap::Extent& inner = map.dims[0];
    const auto run = static_cast<Index>(inner.size);
    Vector<int64_t, kQuad> offsets;
    if (rank == 2) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const Index outer = quotient(index + i, inner);
        offsets[i] = start + (index + i - outer * run) * inner.stride + outer * map.dims[1].stride;
      }
      return offsets;
    }
    // More dims cost enough to branch around. A quad begins at an even index and no dim has size 1,
    // so it lies in at most two runs of the innermost dim.
    const Index in_run = rank == 1 ? kQuad : (quotient(index, inner) + 1) * run - index;
    const int64_t own = first();
    const int64_t next = in_run < kQuad ? start + offset_of<Index, kRank>(map, index + in_run) -
                                              int64_t(in_run) * inner.stride
                                        : own;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) offsets[i] = (i < in_run ? own : next) + i * inner.stride;
    return offsets;
  }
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
