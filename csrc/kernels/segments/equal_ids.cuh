// Groups a small batch without sorting it. Each warp of a block has one of the ids, and the block
// reads all the others to find those that equal them.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "kernels/common/vector.cuh"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

struct EqualIds {
  const uint16_t* positions;  // in an order that depends only on the ids
  uint32_t count;
  uint32_t own_rank;
};

class EqualIdFinder {
  static constexpr int kThreads = kSharedRowsThreads;  // at most
  static constexpr int kWarps = kThreads / kWarpSize;
  static constexpr int kIdsPerThread = kSharedRowsIdsPerThread;
  static_assert(kIdsPerThread == 8, "a thread's matches are the bits of a byte");

  // A lane's part of a leader's matches.
  static constexpr int kStretchWords = kMaxSharedRowsIds / kWarpSize / 32;
  using Stretch = Vector<uint32_t, kStretchWords>;
  using WarpScan = cub::WarpScan<uint32_t>;

 public:
  // The whole block calls this first, and may do so before the ids are ready.
  __device__ void clear() {
    leaders_by_hash_[threadIdx.x] = 0;
    if (threadIdx.x == 0) listed_ = 0;
    reinterpret_cast<Stretch*>(matches_)[threadIdx.x] = {};
    __syncthreads();
  }

  // A thread has the rows of the ids at thread, thread + blockDim.x, ...
  using Rows = uint32_t[kIdsPerThread];

  // Lane w holds the row of warp w in `warps_row`. Of the warps that have one row, the first leads.
  __device__ __forceinline__ EqualIds find(const Ids& ids, const Rows& rows, uint32_t warps_row,
                                           uint32_t own_position) {
    const uint32_t warp = threadIdx.x / kWarpSize;
    const uint32_t row = __shfl_sync(~0U, warps_row, warp);
    const uint32_t leader = __ffs(__ballot_sync(~0U, warps_row == row)) - 1;
    const bool leads = leader == warp && row != ids.num_rows;
    if (leads && lane() == 0) {
      rows_[warp] = row;
      atomicOr(&leaders_by_hash_[hash_of(row)], 1U << warp);
    }
    __syncthreads();
    mark_matches(rows, ids.count);
    __syncthreads();
    const EqualIds equals = list_matches(leader, leads, own_position);
    __syncthreads();
    return {positions_ + (equals.count > 0 ? starts_[leader] : 0), equals.count, equals.own_rank};
  }

 private:
  __device__ static uint32_t lane() { return threadIdx.x % kWarpSize; }
  __device__ static uint32_t hash_of(uint32_t row) {
    return __umulhi(row * 0x9e37'79b1, blockDim.x);
  }

  // Bit i of a thread's matches stands for position i * blockDim.x + thread.
  __device__ __forceinline__ void mark_matches(const Rows& rows, uint32_t count) {
    uint32_t candidates[kIdsPerThread];
#pragma unroll
    for (int i = 0; i < kIdsPerThread; ++i) candidates[i] = leaders_by_hash_[hash_of(rows[i])];
#pragma unroll
    for (int i = 0; i < kIdsPerThread; ++i) {
      if (i * blockDim.x >= count) break;
      for (uint32_t leaders = candidates[i]; leaders; leaders &= leaders - 1) {
        const int leader = __ffs(leaders) - 1;
        if (rows_[leader] == rows[i]) matches_[leader][threadIdx.x] |= 1U << i;
      }
    }
  }

  __device__ EqualIds list_matches(uint32_t leader, bool leads, uint32_t own_position) {
    const auto words = reinterpret_cast<const Stretch*>(matches_[leader])[lane()];
    const int first_bit = lane() * kStretchWords * 32;
    const int own_bit = (own_position & (blockDim.x - 1)) * kIdsPerThread +
                        (own_position >> (__ffs(blockDim.x) - 1));
    uint32_t found = 0;
    uint32_t before_own = 0;
#pragma unroll
    for (int i = 0; i < kStretchWords; ++i) {
      found += __popc(words[i]);
      before_own +=
          __popc(__funnelshift_lc(0, words[i], 32 - min(own_bit - first_bit - 32 * i, 32)));
    }
    const EqualIds equals{.count = __reduce_add_sync(~0U, found),
                          .own_rank = __reduce_add_sync(~0U, before_own)};
    if (!leads) return equals;

    uint32_t place;
    WarpScan(scans_[leader]).ExclusiveSum(found, place);
    if (lane() == 0) starts_[leader] = atomicAdd(&listed_, equals.count);
    __syncwarp();
    place += starts_[leader];
#pragma unroll
    for (int i = 0; i < kStretchWords; ++i) {
      for (uint32_t bits = words[i]; bits; bits &= bits - 1) {
        const uint32_t bit = first_bit + 32 * i + __ffs(bits) - 1;
        positions_[place++] = bit % kIdsPerThread * blockDim.x + bit / kIdsPerThread;
      }
    }
    return equals;
  }

  alignas(kMaxVectorBytes) uint8_t matches_[kWarps][kThreads];
  uint16_t positions_[kMaxSharedRowsIds];
  uint32_t leaders_by_hash_[kThreads];
  uint32_t rows_[kWarps];
  uint32_t starts_[kWarps];
  uint32_t listed_;
  WarpScan::TempStorage scans_[kWarps];
};

}  // namespace gpuops::segments
