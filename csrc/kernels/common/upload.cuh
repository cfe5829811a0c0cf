// Puts a host list on the device through kernels' arguments. Unlike a copy, a CUDA graph captures
// that, and it needs no pinned memory.
#pragma once

#include <algorithm>
#include <span>

#include "kernels/common/launch.cuh"

namespace gpuops {

template <typename T>
struct UploadBatch {
  static constexpr int kCapacity = 3840 / sizeof(T);  // a kernel's arguments take 4 KB
  T items[kCapacity];
};

struct AsItIs {
  template <typename T>
  __device__ T operator()(const T& item) const {
    return item;
  }
};

template <typename T, typename Prepare>
__global__ void upload_kernel(const __grid_constant__ UploadBatch<T> batch, T* list,
                              const Prepare prepare) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  list[threadIdx.x] = prepare(batch.items[threadIdx.x]);
}

// A thread for each item stores `prepare(item)`.
template <typename T, typename Prepare = AsItIs>
void upload(std::span<const T> items, T* list, cudaStream_t stream, const Prepare& prepare = {}) {
  constexpr size_t kCapacity = UploadBatch<T>::kCapacity;
  for (size_t first = 0; first < items.size(); first += kCapacity) {
    const std::span part = items.subspan(first, std::min(kCapacity, items.size() - first));
    UploadBatch<T> batch;
    std::ranges::copy(part, batch.items);
    launch(upload_kernel<T, Prepare>, {1, dim3(part.size()), 0, Start::kEarly}, stream, batch,
           list + first, prepare);
  }
}

}  // namespace gpuops
