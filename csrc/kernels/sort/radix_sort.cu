// Long slices, alone or in groups. CUB sorts their ranks, since it would order NaNs by their bits.

#include <cub/device/device_radix_sort.cuh>

#include "kernels/common/key_order.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/sort/stages.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {
namespace {

constexpr int kKeysPerThread = 4;
constexpr int kRunLanes = 8;  // whose tags fill a sector
constexpr int kKeysPerBlock = kRadixThreads * kKeysPerThread;

template <typename T>
using WordFor = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Some adjacent slices of the source. A thread takes a few places of one of them.
template <typename T>
struct Group {
  View source;
  int64_t first;
  uint32_t slices;
  uint32_t length;
  bool is_across;  // A warp takes a short run of each of a few neighbouring columns.
  KeyOrder<WordFor<T>> order;

  uint32_t blocks() const { return slices * ceil_div(length, kKeysPerBlock); }
  __device__ uint32_t own_slice() const {
    return is_across ? thread() / kRunLanes % slices : blockIdx.x % slices;
  }
  __device__ int64_t own_offset() const { return source.slices.offset_of(first + own_slice()); }

  __device__ T bits_at(int64_t offset, uint32_t position) const {
    return elements_of<T>(source)[offset_of(source, offset, position)];
  }

  // Calls visit(i, place in the slice, place in the group).
  template <typename Visit>
  __device__ __forceinline__ void for_each_place(const Visit& visit) const {
    const uint32_t start = own_slice() * length;
    const uint32_t own = is_across ? thread() / kRunLanes / slices * kRunLanes * kKeysPerThread +
                                         threadIdx.x % kRunLanes
                                   : blockIdx.x / slices * kKeysPerBlock + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kKeysPerThread; ++i) {
      const uint32_t place = own + i * (is_across ? kRunLanes : kRadixThreads);
      if (place < length) visit(i, place, start + place);
    }
  }

  __device__ static uint32_t thread() { return blockIdx.x * kRadixThreads + threadIdx.x; }
};

// A Key is a rank, with its slice's number above it if it has room.
template <typename T, typename Key>
__global__ void __launch_bounds__(kRadixThreads)
    rank_kernel(const __grid_constant__ Group<T> group, Key* keys, uint32_t* tags) {
  const int64_t offset = group.own_offset();
  Key number = 0;
  if constexpr (sizeof(Key) > sizeof(T)) number = group.own_slice() << 8 * sizeof(T);
  T bits[kKeysPerThread];
  wait_for_previous_kernel();
  group.for_each_place(
      [&](int i, uint32_t place, uint32_t) { bits[i] = group.bits_at(offset, place); });
  group.for_each_place([&](int i, uint32_t place, uint32_t at) {
    keys[at] = number | group.order.rank_of(bits[i]) >> group.order.shift();
    tags[at] = 2 * place + group.order.sign_of(bits[i]);
  });
}

// `keys` may be the output itself.
template <typename T, typename Key>
__global__ void __launch_bounds__(kRadixThreads)
    unrank_kernel(const __grid_constant__ Group<T> group, const Key* keys, const uint32_t* tags,
                  const __grid_constant__ Outputs outputs) {
  WordFor<T> words[kKeysPerThread];
  uint32_t own_tags[kKeysPerThread];
  wait_for_previous_kernel();
  group.for_each_place([&](int i, uint32_t, uint32_t at) {
    words[i] = keys[at];
    own_tags[i] = tags[at];
  });
  group.for_each_place([&](int i, uint32_t, uint32_t) {
    const WordFor<T> rank = words[i] << group.order.shift();
    words[i] = group.order.is_nan(rank) ? group.bits_at(group.own_offset(), own_tags[i] >> 1)
                                        : group.order.bits_of(rank, own_tags[i] & 1);
  });
  SliceWriter(outputs, group.first + group.own_slice()).write<sizeof(T)>([&](const auto& visit) {
    group.for_each_place(
        [&](int i, uint32_t place, uint32_t) { visit(place, words[i], own_tags[i] >> 1); });
  });
}

// Without `scratch`, it only sets `scratch_bytes`.
template <typename T>
void sort_ranks(void* scratch, size_t& scratch_bytes, cub::DoubleBuffer<T>& ranks,
                cub::DoubleBuffer<uint32_t>& tags, uint32_t length, int bits, cudaStream_t stream) {
  check_cuda(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, ranks, tags, length, 0, bits,
                                             stream));
}

template <typename Key>
struct Ranked {
  Key* keys;
  uint32_t* tags;

  Ranked operator+(int64_t places) const { return {keys + places, tags + places}; }
};

// Sorts `count` adjacent lists, and returns where they are then. CUB leaves a list in its own place
// or in the spare one, so for several lists that must lie just before them.
template <typename Key>
Ranked<Key> sort_lists(Ranked<Key> lists, Ranked<Key> spare, int count, uint32_t length, int bits,
                       void* scratch, size_t scratch_bytes, cudaStream_t stream) {
  Ranked<Key> sorted;
  for (int list = 0; list < count; ++list, lists = lists + length) {
    cub::DoubleBuffer<Key> keys(lists.keys, spare.keys);
    cub::DoubleBuffer<uint32_t> tags(lists.tags, spare.tags);
    sort_ranks(scratch, scratch_bytes, keys, tags, length, bits, stream);
    if (list == 0) sorted = {keys.Current(), tags.Current()};
    spare = {keys.Alternate(), tags.Alternate()};
  }
  return sorted;
}

template <typename T, typename Key>
void sort_groups(const Plan& plan, const Outputs& outputs, void* workspace, cudaStream_t stream) {
  const auto in_workspace = [&](int which) {
    return Ranked<Key>{buffer_at<Key>(workspace, plan.keys_offsets[which]),
                       buffer_at<uint32_t>(workspace, plan.positions_offsets[which])};
  };
  for (int64_t first = 0; first < plan.slices; first += plan.group) {
    const uint32_t slices = at_most(plan.slices - first, plan.group);
    const Group<T> group{plan.views[kSourceKeys],
                         first,
                         slices,
                         static_cast<uint32_t>(plan.length),
                         is_column_wise(outputs.keys),
                         {plan.dtype, plan.descending}};
    Ranked<Key> ranked = in_workspace(0);
    Ranked<Key> spare = in_workspace(1);
    if (plan.group == 1) {
      spare.keys = static_cast<Key*>(outputs.keys.data) + outputs.keys.slices.offset_of(first);
    } else if (!plan.numbers_slices) {
      spare = std::exchange(ranked, ranked + plan.length);
    }
    const LaunchShape shape{group.blocks(), kRadixThreads, 0, Start::kEarly};
    launch(rank_kernel<T, Key>, shape, stream, group, ranked.keys, ranked.tags);
    const View& indices = outputs.indices;
    char* scratch =
        plan.scratch_is_in_indices
            ? buffer_at<char>(indices.data, indices.slices.offset_of(first) * indices.element_bytes)
            : buffer_at<char>(workspace, plan.scratch_offset);
    const uint32_t together = plan.numbers_slices ? slices : 1;
    ranked = sort_lists(ranked, spare, slices / together, together * group.length,
                        8 * sizeof(T) + std::bit_width(together - 1), scratch, plan.scratch_bytes,
                        stream);
    launch(unrank_kernel<T, Key>, shape, stream, group, ranked.keys, ranked.tags, outputs);
  }
}

}  // namespace

int64_t radix_scratch_bytes(int64_t length, int key_bytes) {
  size_t bytes = 0;
  dispatch_bits(key_bytes, [&]<typename T>() {
    cub::DoubleBuffer<T> no_ranks;
    cub::DoubleBuffer<uint32_t> no_tags;
    sort_ranks(nullptr, bytes, no_ranks, no_tags, length, 8 * sizeof(T), nullptr);
  });
  return bytes;
}

void radix_sort(const Plan& plan, const Outputs& outputs, void* workspace, cudaStream_t stream) {
  dispatch_bits(size_of(plan.dtype), [&]<typename T>() {
    (plan.numbers_slices ? sort_groups<T, WordFor<T>> : sort_groups<T, T>)(plan, outputs, workspace,
                                                                           stream);
  });
}

}  // namespace gpuops::sort
