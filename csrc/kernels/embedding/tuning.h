// Every tuned constant of the lookup, with its reason. Measured on Hopper.
#pragma once

#include "kernels/common/device_limits.h"

namespace gpuops::embedding {

inline constexpr int kBlockThreads = 256;

// Rows that a thread has in flight. Narrow vectors need more to keep the memory bus busy.
constexpr int lookup_rows_per_thread(int vector_bytes) {
  return vector_bytes == kMaxVectorBytes ? 4 : 8;
}
// While all blocks fit on the GPU at once, one row a thread ends sooner.
inline constexpr int kSmallLookupBlocksPerSm = 8;

}  // namespace gpuops::embedding
