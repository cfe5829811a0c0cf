#pragma once

namespace gpuops {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxVectorBytes = 16;  // the widest load that a thread can issue

// What a plan may know about the GPU.
struct DeviceLimits {
  int sm_count;
};

}  // namespace gpuops
