// Every tuned constant of word2vec's kernel, with its reason. Measured on an H100.
#pragma once

#include <cstdint>

namespace gpuops::word2vec {

// A warp holds three rows in shared memory.
inline constexpr int64_t kMaxWidth = 4096;
inline constexpr int kMaxWarps = 4;
// Examples in flight read rows that the others are about to change. Too many for the vocabulary
// overshoot on its frequent words, and cost accuracy.
inline constexpr int kRowsPerExampleInFlight = 4;
inline constexpr int kMaxExamplesInFlightPerSm = 16;

}  // namespace gpuops::word2vec
