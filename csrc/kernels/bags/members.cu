#include "kernels/bags/members.cuh"
#include "kernels/bags/read_bags.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/read_ids.cuh"

namespace gpuops::bags {
namespace {

constexpr int kMembersPerBlock = kBlockThreads * kMembersPerThread;

// A block owns a range of the ids, so long bags cost no more than short ones. It finds the bags at
// both ends of the range, which leaves each id a short search. It also checks a range of the bags.
__global__ void __launch_bounds__(kBlockThreads)
    list_members_kernel(const __grid_constant__ Ids ids, const __grid_constant__ Bags bags,
                        const Members members) {
  __shared__ uint32_t edge_bags[2];
  const uint32_t begin = blockIdx.x * kMembersPerBlock;
  const uint32_t first = begin + threadIdx.x;
  const auto end =
      static_cast<uint32_t>(max(min(end_of_bags(bags, ids.count), int64_t{ids.count}), int64_t{0}));
  uint32_t rows[kMembersPerThread];
  segments::read_rows(ids, first, kBlockThreads, end, rows);
  if (threadIdx.x < 2 && begin < end) {
    const uint32_t position = min(begin + threadIdx.x * (kMembersPerBlock - 1), end - 1);
    edge_bags[threadIdx.x] = bag_at(bags, position, 0, bags.count - 1);
  }
  for (uint32_t bag = first; bag < min(begin + kMembersPerBlock, bags.count);
       bag += kBlockThreads) {
    span_of(bags, bag, ids.count);
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i) {
    const uint32_t position = first + i * kBlockThreads;
    const bool adds = rows[i] < ids.num_rows;
    const uint32_t bag = adds ? bag_at(bags, position, edge_bags[0], edge_bags[1]) : bags.count;
    if (position < ids.count) {
      members.rows[position] = rows[i];
      members.bags[position] = bag;
    }
    if (bags.mode != BagMode::kMean) continue;
    const uint32_t peers = __match_any_sync(~0U, bag);
    const bool is_last_peer = peers >> threadIdx.x % kWarpSize == 1;
    if (adds && is_last_peer) atomicAdd(members.sizes + bag, __popc(peers));
  }
}

// A warp owns a bag.
__global__ void __launch_bounds__(kBlockThreads)
    check_max_positions_kernel(const __grid_constant__ Bags bags, uint32_t ids, int64_t width) {
  const int64_t bag = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpSize;
  if (bag >= bags.count) return;
  const Span span = span_of(bags, bag, ids);
  bool all_in_bag = true;
#pragma unroll 4
  for (int64_t column = threadIdx.x % kWarpSize; column < width; column += kWarpSize) {
    const int64_t position = bags.max_positions[bag * width + column];
    all_in_bag &= position == -1 || (span.begin <= position && position < span.end);
  }
  GPUOPS_DEVICE_ASSERT(all_in_bag, "each of max_positions must be -1 or a position in its bag");
}

}  // namespace

void check_max_positions(const Bags& bags, uint32_t ids, int64_t width, cudaStream_t stream) {
  launch(check_max_positions_kernel,
         {ceil_div(bags.count, kBlockThreads / kWarpSize), kBlockThreads}, stream, bags, ids,
         width);
}

Members members_in(void* workspace, const MembersLayout& layout) {
  return {.rows = buffer_at<int64_t>(workspace, layout.rows_offset),
          .bags = buffer_at<uint32_t>(workspace, layout.bags_offset),
          .sizes = buffer_at<uint32_t>(workspace, layout.sizes_offset)};
}

Ids list_members(const Ids& ids, const Bags& bags, const Members& members, cudaStream_t stream) {
  if (bags.mode == BagMode::kMean) {
    check_cuda(cudaMemsetAsync(members.sizes, 0, bags.count * sizeof(uint32_t), stream));
  }
  launch(list_members_kernel,
         {ceil_div(std::max(ids.count, bags.count), kMembersPerBlock), kBlockThreads}, stream, ids,
         bags, members);
  return {.values = {.data = members.rows, .layout = StridedLayout::linear(1)},
          .count = ids.count,
          .num_rows = ids.num_rows,
          .is_shard = true};
}

}  // namespace gpuops::bags
