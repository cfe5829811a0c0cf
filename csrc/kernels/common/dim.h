#pragma once

#include <array>
#include <cstdint>

namespace gpuops {

// One dim of a call, with a stride in elements for each of its tensors. A family numbers those in
// its `Slot`. A tensor that is broadcast or reduced along the dim has stride 0.
template <int kSlots>
struct JointDim {
  int64_t size = 1;
  std::array<int64_t, kSlots> strides = {};
  bool is_named = false;  // by the call's `dim`: reduced, or sorted
};

}  // namespace gpuops
