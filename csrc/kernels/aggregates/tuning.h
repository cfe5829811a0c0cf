// Every tuned constant of the aggregates, with its reason. Measured on an H100.
#pragma once

#include <cstdint>

namespace gpuops::aggregates {

inline constexpr int kBlockThreads = 256;

// Items travel as kernel arguments, which a CUDA graph captures. This is the most that CUDA takes,
// less room for the kind. A launch copies all of it, so short batches have a smaller size.
inline constexpr int kLargeBatchBytes = 32'000;
inline constexpr int kSmallBatchBytes = 2'000;

// ---- Pairs. These sizes decide a dot product's bits.

inline constexpr int kVectorsPerThread = 4;
inline constexpr int kPartialsPerThread = 8;

// ---- Products. So do these.

inline constexpr int kTileWidth = 64;
inline constexpr int kTileDepth = 32;
// The depth whose stages are added in order. Deeper products are split, which also fills the GPU.
inline constexpr int kMaxRunDepth = 2048;
// Few products are cut into tiles down to this low, so that more SMs share them. It decides no
// bits.
inline constexpr int kMinTileRows = 16;
// A block waits for each stage, which others hide. With more, spills reach the loop.
constexpr int product_blocks_per_sm(int element_bytes) { return element_bytes == 8 ? 2 : 3; }
// What is asked into the L2 before it is loaded. It decides no bits.
inline constexpr int kStagesAhead = 3;
// An item with this many tiles fills an H100 alone, and with this much work cuBLAS's call pays.
inline constexpr int kMinCublasTiles = 128;
inline constexpr int64_t kMinCublasMultiplies = 1 << 25;

}  // namespace gpuops::aggregates
