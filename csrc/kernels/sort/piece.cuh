// How several blocks share the merge of two sorted runs. Each searches for the parts of both runs
// that make up its piece of the result, so the pieces are equal whatever the keys.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"

namespace gpuops::sort {

// The two runs whose merge covers `place`, when `length` keys lie in runs of `run`.
struct Pair {
  __device__ Pair(uint32_t place, uint32_t run, uint32_t length)
      : begin(place / run / 2 * 2 * run),
        middle(begin + min(run, length - begin)),
        end(middle + min(run, length - middle)) {}

  // Where the first run stands once the merge has reached `place`. The whole warp probes at once,
  // since each step of the search waits for memory.
  __device__ uint32_t split_at(uint32_t place, const auto& rank_at) const {
    const uint32_t diagonal = middle + place;
    uint32_t low = diagonal - min(end, diagonal - begin);
    uint32_t high = min(place, middle);
    while (low < high) {
      const uint32_t step = (high - low + kWarpSize - 1) / kWarpSize;
      const uint32_t probe = low + threadIdx.x % kWarpSize * step;
      const bool is_taken = probe < high && !(rank_at(diagonal - 1 - probe) < rank_at(probe));
      const uint32_t taken = __popc(__ballot_sync(~0U, is_taken));
      high = min(high, low + taken * step);
      if (taken > 0) low += (taken - 1) * step + 1;
    }
    return low;
  }

  uint32_t begin;
  uint32_t middle;
  uint32_t end;
};

// The keys that end up in [first, first + size), with those of the first run in front.
class Piece {
 public:
  // The whole block calls this, and has at least two warps.
  __device__ Piece(const Pair& pair, uint32_t first, int size, const auto& rank_at) {
    __shared__ uint32_t splits[2];
    if (const int warp = threadIdx.x / kWarpSize; warp < 2) {
      const uint32_t split = pair.split_at(first + warp * size, rank_at);
      if (threadIdx.x % kWarpSize == 0) splits[warp] = split;
    }
    __syncthreads();
    from_first_ = splits[1] - splits[0];
    first_shift_ = splits[0];
    second_shift_ = pair.middle + first - splits[1];
  }

  __device__ int from_first() const { return from_first_; }

  __device__ uint32_t source_of(int place) const {
    return place + (place < from_first_ ? first_shift_ : second_shift_);
  }

 private:
  int from_first_;
  uint32_t first_shift_;
  uint32_t second_shift_;
};

}  // namespace gpuops::sort
