#pragma once

#include "kernels/bags/problem.h"
#include "kernels/common/device_assert.cuh"
#include "kernels/common/numeric.cuh"

namespace gpuops::bags {

struct Span {
  uint32_t begin;
  uint32_t end;

  __device__ uint32_t size() const { return end - begin; }
};

// Where the ids that lie in any bag end. Unchecked, so it is not for addresses.
__device__ inline int64_t end_of_bags(const Bags& bags, uint32_t ids) {
  if (bags.count == 0) return 0;
  return bags.has_last_offset ? bags.offsets[bags.count] : ids;
}

__device__ inline uint32_t checked_bound(int64_t bound, uint32_t previous, uint32_t ids) {
  GPUOPS_DEVICE_ASSERT(previous <= bound && bound <= ids,
                       "offsets must never decrease, and must stay within indices");
  return bound;
}

// The positions of a bag's ids. As in PyTorch on CUDA, the first bag begins at 0 in any case.
__device__ inline Span span_of(const Bags& bags, uint32_t bag, uint32_t ids) {
  if (!bags.offsets.data) return {bag * bags.length, (bag + 1) * bags.length};
  const int64_t begin = bag > 0 ? bags.offsets[bag] : 0;
  const int64_t end = bag + 1 < bags.count || bags.has_last_offset ? bags.offsets[bag + 1] : ids;
  const uint32_t first = checked_bound(begin, 0, ids);
  return {first, checked_bound(end, first, ids)};
}

// The last bag from `first` to `last` that begins at or before `position`.
__device__ inline uint32_t bag_at(const Bags& bags, uint32_t position, uint32_t first,
                                  uint32_t last) {
  if (!bags.offsets.data) return position / bags.length;
  while (first < last) {
    const uint32_t middle = last - (last - first) / 2;
    if (bags.offsets[middle] <= position) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return first;
}

// Where a feature's bag begins among its ids, unless it is the very first. Unchecked.
__device__ inline int64_t inner_bound_of(const FeatureBags& input, uint32_t feature, uint32_t bag) {
  const Bags& bags = input.bags;
  if (!bags.offsets.data) return bag * bags.length;
  const int64_t at = (feature * input.batch + bag) * bags.offsets.layout.dims[0].stride;
  return bags.offsets.dtype == Dtype::kInt64
             ? __ldg(static_cast<const int64_t*>(bags.offsets.data) + at)
             : __ldg(static_cast<const int32_t*>(bags.offsets.data) + at);
}

// The same for any bag, and for the batch's size.
__device__ inline int64_t bound_of(const FeatureBags& input, uint32_t feature, uint32_t bag) {
  const Bags& bags = input.bags;
  const uint32_t number = feature * input.batch + bag;
  if (number == 0) return 0;
  if (bags.offsets.data && number == bags.count && !bags.has_last_offset) return input.ids.count;
  return inner_bound_of(input, feature, bag);
}

template <typename T>
__device__ Accumulator<T> weight_of(const Bags& bags, uint32_t position) {
  const int64_t offset = bags.weights_layout.offset_of(position);
  if (sizeof(T) == 2 && bags.has_float32_weights) {
    return static_cast<const float*>(bags.weights)[offset];
  }
  return widen(static_cast<const T*>(bags.weights)[offset]);
}

}  // namespace gpuops::bags
