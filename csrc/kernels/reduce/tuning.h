// Every tuned constant of the reduction engine, with its reason. Measured on an H100.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/common/host_device.h"

namespace gpuops::reduce {

inline constexpr int kBlockThreads = 256;
// A thread reduces at most 2^kMaxLeafBits batches or pieces in turn, which sizes its stack.
inline constexpr int kMaxLeafBits = 20;

inline constexpr int kMaxElementwiseLength = 4;
GPUOPS_HOST_DEVICE constexpr int elementwise_outputs(int element_bytes) { return element_bytes == 8 ? 4 : 8; }

inline constexpr int kPieceBytes = 128;
inline constexpr int kRowsBlocksPerSm = 4;

constexpr int columns_vector(int element_bytes, bool is_floating, bool is_log_sum_exp) {
  if (!is_floating) return 1;
  return std::min(kMaxVectorBytes / element_bytes, is_log_sum_exp ? 4 : 8);
}
GPUOPS_HOST_DEVICE constexpr int columns_batch(int vector) { return vector > 1 ? 8 : 16; }

inline constexpr int kMaxMergeThreads = 1024;
inline constexpr int kMergeBatch = 4;

}  // namespace gpuops::reduce
