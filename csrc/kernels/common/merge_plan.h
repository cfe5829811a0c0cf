// The second stage of a reduction that was split between blocks. Pure host code.
#pragma once

#include <algorithm>

#include "kernels/common/device_limits.h"
#include "kernels/common/strided_layout.h"

namespace gpuops {

// A thread takes at most 2^20 batches or pieces in turn. Anything longer is split, asked or not.
inline constexpr int kMaxStackLevels = 20;
inline constexpr int kMinMergeThreads = 256;
inline constexpr int kMaxMergeThreads = 1024;
// A sector for each thread. One warp then merges the float32 partials of a single wave.
GPUOPS_HOST_DEVICE constexpr int merge_batch(int64_t state_bytes) {
  return static_cast<int>(32 / state_bytes);
}

struct Grid {
  int64_t blocks = 0;
  int threads = 0;
};

// Turns each output's partials into its result.
struct MergePlan {
  Grid grid;
  int64_t outputs = 0;
  int64_t partials = 0;  // for each output, adjacent in the workspace
  // With several, each group of a real output's partials counts as one of `outputs`.
  int64_t groups = 1;
  int64_t steps = 1;  // batches that a thread takes in turn; a power of two
  int threads_per_output = 1;
  StridedLayout places;  // from a first-stage output to the partial of its first split
};

inline MergePlan plan_merge(int64_t outputs, int64_t partials, int64_t state_bytes) {
  const int batch = merge_batch(state_bytes);
  const int threads = at_most(power_of_two_above(ceil_div(partials, batch)), kMaxMergeThreads);
  const int block_threads = std::max(threads, kMinMergeThreads);
  return {.grid = {ceil_div(outputs * threads, block_threads), block_threads},
          .outputs = outputs,
          .partials = partials,
          .steps = power_of_two_above(ceil_div(partials, int64_t{threads} * batch)),
          .threads_per_output = threads};
}

}  // namespace gpuops
