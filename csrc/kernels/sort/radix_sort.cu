// Huge slices, one after another. CUB sorts their ranks, since it would order NaNs by their bits.

#include <cub/device/device_radix_sort.cuh>

#include "kernels/common/key_order.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/sort/stages.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {
namespace {

constexpr int kKeysPerThread = 4;
constexpr int kKeysPerBlock = kRadixThreads * kKeysPerThread;

template <typename T>
using WordFor = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// One slice of the source.
template <typename T>
struct Slice {
  View source;
  int64_t number;
  uint32_t length;
  KeyOrder<WordFor<T>> order;

  __device__ T bits_at(uint32_t position) const {
    return elements_of<T>(source)[offset_of(source, source.slices.offset_of(number), position)];
  }

  template <typename Visit>
  __device__ __forceinline__ void for_each_place(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < kKeysPerThread; ++i) {
      const uint32_t place = blockIdx.x * kKeysPerBlock + i * kRadixThreads + threadIdx.x;
      if (place < length) visit(i, place);
    }
  }
};

template <typename T>
__global__ void __launch_bounds__(kRadixThreads)
    rank_kernel(const __grid_constant__ Slice<T> slice, T* ranks, uint32_t* tags) {
  T bits[kKeysPerThread];
  slice.for_each_place([&](int i, uint32_t place) { bits[i] = slice.bits_at(place); });
  slice.for_each_place([&](int i, uint32_t place) {
    ranks[place] = slice.order.rank_of(bits[i]) >> slice.order.shift();
    tags[place] = 2 * place + slice.order.sign_of(bits[i]);
  });
}

// `ranks` may be the output itself.
template <typename T>
__global__ void __launch_bounds__(kRadixThreads)
    unrank_kernel(const __grid_constant__ Slice<T> slice, const T* ranks, const uint32_t* tags,
                  const __grid_constant__ Outputs outputs) {
  WordFor<T> keys[kKeysPerThread];
  uint32_t own_tags[kKeysPerThread];
  slice.for_each_place([&](int i, uint32_t place) {
    keys[i] = ranks[place];
    own_tags[i] = tags[place];
  });
  slice.for_each_place([&](int i, uint32_t) {
    const WordFor<T> rank = keys[i] << slice.order.shift();
    keys[i] = slice.order.is_nan(rank) ? slice.bits_at(own_tags[i] >> 1)
                                       : slice.order.bits_of(rank, own_tags[i] & 1);
  });
  SliceWriter(outputs, slice.number).write<sizeof(T)>([&](const auto& visit) {
    slice.for_each_place([&](int i, uint32_t place) { visit(place, keys[i], own_tags[i] >> 1); });
  });
}

// Without `scratch`, it only sets `scratch_bytes`.
template <typename T>
void sort_ranks(void* scratch, size_t& scratch_bytes, cub::DoubleBuffer<T>& ranks,
                cub::DoubleBuffer<uint32_t>& tags, uint32_t length, cudaStream_t stream) {
  check_cuda(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, ranks, tags, length, 0,
                                             8 * sizeof(T), stream));
}

template <typename T>
void sort_slices(const Plan& plan, const Outputs& outputs, void* workspace, cudaStream_t stream) {
  const LaunchShape shape{ceil_div(plan.length, kKeysPerBlock), kRadixThreads};
  for (int64_t number = 0; number < plan.slices; ++number) {
    const Slice<T> slice{plan.views[kSourceKeys],
                         number,
                         static_cast<uint32_t>(plan.length),
                         {plan.dtype, plan.descending}};
    cub::DoubleBuffer<T> ranks(
        buffer_at<T>(workspace, plan.spare_keys_offset),
        static_cast<T*>(outputs.keys.data) + outputs.keys.slices.offset_of(number));
    cub::DoubleBuffer<uint32_t> tags(buffer_at<uint32_t>(workspace, plan.positions_offsets[0]),
                                     buffer_at<uint32_t>(workspace, plan.positions_offsets[1]));
    launch(rank_kernel<T>, shape, stream, slice, ranks.Current(), tags.Current());
    const View& indices = outputs.indices;
    char* scratch = plan.scratch_is_in_indices
                        ? buffer_at<char>(indices.data,
                                          indices.slices.offset_of(number) * indices.element_bytes)
                        : buffer_at<char>(workspace, plan.scratch_offset);
    size_t scratch_bytes = plan.scratch_bytes;
    sort_ranks(scratch, scratch_bytes, ranks, tags, slice.length, stream);
    launch(unrank_kernel<T>, shape, stream, slice, ranks.Current(), tags.Current(), outputs);
  }
}

template <typename Body>
void dispatch_key_bytes(int key_bytes, const Body& body) {
  if (key_bytes == 1) return body.template operator()<uint8_t>();
  if (key_bytes == 2) return body.template operator()<uint16_t>();
  if (key_bytes == 4) return body.template operator()<uint32_t>();
  body.template operator()<uint64_t>();
}

}  // namespace

int64_t radix_scratch_bytes(int64_t length, int key_bytes) {
  size_t bytes = 0;
  dispatch_key_bytes(key_bytes, [&]<typename T>() {
    cub::DoubleBuffer<T> no_ranks;
    cub::DoubleBuffer<uint32_t> no_tags;
    sort_ranks(nullptr, bytes, no_ranks, no_tags, length, nullptr);
  });
  return bytes;
}

void radix_sort(const Plan& plan, const Outputs& outputs, void* workspace, cudaStream_t stream) {
  dispatch_key_bytes(size_of(plan.dtype),
                     [&]<typename T>() { sort_slices<T>(plan, outputs, workspace, stream); });
}

}  // namespace gpuops::sort
