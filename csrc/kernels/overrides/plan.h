// The shapes at which our kernels are known to beat PyTorch's, as measured on Hopper. Each is of
// contiguous rows, and large enough that our longer way through the host does not show.
#pragma once

#include <cstdint>

namespace gpuops::overrides {

inline constexpr int64_t kMinFasterBytes = 16 << 20;

// PyTorch gives a block to each row that it can copy in 16-byte words, however short.
constexpr bool gathers_faster(int64_t rows, int64_t row_bytes) {
  return rows * row_bytes >= kMinFasterBytes && row_bytes % 16 == 0 && row_bytes <= 1280;
}

// PyTorch gives each row a warp or more, which short ones leave idle.
constexpr bool reduces_faster(int64_t rows, int64_t length, int64_t element_bytes) {
  return rows * length * element_bytes >= kMinFasterBytes && length >= 8 && length <= 128;
}

// A row that fits one of our blocks is read and written once.
constexpr bool sorts_faster(int64_t rows, int64_t length) {
  return rows * length >= 1 << 20 && length >= 2 && length <= 8192;
}

// PyTorch need not sort its results unless it is asked to, and past this k our sort takes longer
// than our selection saves.
constexpr bool selects_faster(int64_t length, int64_t k, bool must_sort) {
  return length <= INT32_MAX && (must_sort || k <= 512);
}

}  // namespace gpuops::overrides
