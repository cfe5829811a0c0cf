// Runs many items of one kind in few launches. Each item takes as many blocks as its size needs, so
// one huge item among tiny ones still fills the GPU. A kind is a functor:
//
//   struct Kind {
//     using Item = ...;
//     __device__ void operator()(const Item& item, int64_t block) const;
//   };
//
//   Batcher batcher(Kind{...}, stream);
//   for (...) batcher.add(item, blocks);
//   batcher.flush();
#pragma once

#include <algorithm>

#include "kernels/aggregates/tuning.h"
#include "kernels/common/launch.cuh"

namespace gpuops::aggregates {

template <typename Item, int kBytes>
struct Batch {
  static constexpr int kCapacity = kBytes / (sizeof(Item) + sizeof(uint32_t));

  int size;
  uint32_t first_blocks[kCapacity];
  Item items[kCapacity];
};

template <typename Kind, int kBytes>
__global__ void __launch_bounds__(kBlockThreads, 2)
    batch_kernel(const Kind kind,
                 const __grid_constant__ Batch<typename Kind::Item, kBytes> batch) {
  int owner = 0;
  for (int last = batch.size - 1; owner < last;) {
    const int middle = (owner + last + 1) / 2;
    if (batch.first_blocks[middle] <= blockIdx.x) {
      owner = middle;
    } else {
      last = middle - 1;
    }
  }
  wait_for_previous_kernel();
  kind(batch.items[owner], blockIdx.x - batch.first_blocks[owner]);
}

template <typename Kind>
class Batcher {
  using Item = typename Kind::Item;

 public:
  Batcher(const Kind& kind, cudaStream_t stream) : kind_(kind), stream_(stream) {}

  void add(const Item& item, int64_t blocks) {
    if (batch_.size == batch_.kCapacity || blocks_ + blocks > INT32_MAX) flush();
    batch_.first_blocks[batch_.size] = blocks_;
    batch_.items[batch_.size++] = item;
    blocks_ += blocks;
  }

  void flush() {
    if (batch_.size == 0) return;
    if (Batch<Item, kSmallBatchBytes> small; batch_.size <= small.kCapacity) {
      small.size = batch_.size;
      std::copy_n(batch_.first_blocks, batch_.size, small.first_blocks);
      std::copy_n(batch_.items, batch_.size, small.items);
      run(small);
    } else {
      run(batch_);
    }
    batch_.size = 0;
    blocks_ = 0;
  }

 private:
  template <int kBytes>
  void run(const Batch<Item, kBytes>& batch) const {
    launch(batch_kernel<Kind, kBytes>,
           {.blocks = blocks_, .threads = kBlockThreads, .start = Start::kEarly}, stream_, kind_,
           batch);
  }

  Kind kind_;
  cudaStream_t stream_;
  int64_t blocks_ = 0;
  Batch<Item, kLargeBatchBytes> batch_{};
};

}  // namespace gpuops::aggregates
