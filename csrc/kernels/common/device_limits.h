#pragma once

namespace gpuops {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxVectorBytes = 16;  // the widest load that a thread can issue
// With the kernels' static shared memory, this stays within the 99 KB of the smallest GPUs.
inline constexpr int kMaxDynamicSharedBytes = 80 << 10;

// What a plan may know about the GPU.
struct DeviceLimits {
  int sm_count;
  int shared_bytes_per_block = kMaxDynamicSharedBytes;
  int cache_bytes = 50 << 20;  // of the L2
};

}  // namespace gpuops
