// Every tuned constant of the lookup, with its reason. Measured on Hopper.
#pragma once

#include "kernels/common/device_limits.h"

namespace gpuops::embedding {

inline constexpr int kBlockThreads = 256;

// Words that a thread has in flight. Narrow ones need more to keep the memory bus busy.
constexpr int lookup_words_per_thread(int word_bytes) {
  return word_bytes == kMaxVectorBytes ? 4 : 8;
}
// While all blocks fit on the GPU at once, one word a thread ends sooner.
inline constexpr int kSmallLookupBlocksPerSm = 8;

}  // namespace gpuops::embedding
