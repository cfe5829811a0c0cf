#pragma once

#include <cstdint>

#include "kernels/common/integer_math.h"

namespace gpuops {

// Lets a plan lay several buffers out in one allocation.
class WorkspaceLayout {
 public:
  // Returns the new buffer's offset in bytes.
  int64_t reserve(int64_t bytes) {
    const int64_t offset = bytes_;
    bytes_ += round_up(bytes, kAlignment);
    return offset;
  }

  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  static constexpr int64_t kAlignment = 256;
  int64_t bytes_ = 0;
};

template <typename T>
T* buffer_at(void* workspace, int64_t offset) {
  return reinterpret_cast<T*>(static_cast<char*>(workspace) + offset);
}

}  // namespace gpuops
