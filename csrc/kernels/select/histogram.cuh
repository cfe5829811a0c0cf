// Finds the bin of a histogram in which the wanted item lies.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "kernels/common/vector.cuh"
#include "kernels/select/tuning.h"
#include "kernels/select/warp.cuh"

namespace gpuops::select {

using OwnBins = Vector<uint32_t, kBinsPerThread>;

struct Bin {
  uint32_t number;
  uint32_t before;  // the items in earlier bins
  uint32_t count;
};

// The bin of the `wanted`-th item, counting from 1. The whole block calls this, with a barrier
// between two calls.
__device__ inline Bin find_bin(const OwnBins& own, uint32_t wanted) {
  using WarpScan = cub::WarpScan<uint32_t>;
  __shared__ WarpScan::TempStorage scans[kWarpSize];
  __shared__ uint32_t warp_sums[kWarpSize];
  __shared__ Bin found;
  const uint32_t lane = threadIdx.x % kWarpSize;
  const uint32_t warp = threadIdx.x / kWarpSize;
  uint32_t own_sum = 0;
#pragma unroll
  for (const uint32_t count : own.elements) own_sum += count;
  uint32_t through;
  WarpScan(scans[warp]).InclusiveSum(own_sum, through);
  if (lane == kWarpSize - 1) warp_sums[warp] = through;
  __syncthreads();
  through += __reduce_add_sync(kWholeWarp, lane < warp ? warp_sums[lane] : 0);
  uint32_t before = through - own_sum;
  if (before < wanted && wanted <= through) {
#pragma unroll
    for (uint32_t i = 0; i < kBinsPerThread; before += own[i++]) {
      if (before < wanted) found = {threadIdx.x * kBinsPerThread + i, before, own[i]};
    }
  }
  __syncthreads();
  return found;
}

}  // namespace gpuops::select
