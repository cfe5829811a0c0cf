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
  // The items of one call do not depend on each other, so its launches overlap.
  bool is_first = true;
  bool is_last;
  uint32_t first_blocks[kCapacity];
  Item items[kCapacity];
};

template <typename Kind>
inline constexpr int kBlocksPerSm = 2;

template <typename Kind, int kBytes>
__global__ void __launch_bounds__(kBlockThreads, kBlocksPerSm<Kind>)
    batch_kernel(const Kind kind,
                 const __grid_constant__ Batch<typename Kind::Item, kBytes> batch) {
  // Every item has a block, so where all are small there is nothing to search.
  int owner = max(batch.size - static_cast<int>(gridDim.x - blockIdx.x), 0);
  for (int last = min(blockIdx.x, batch.size - 1); owner < last;) {
    const int middle = (owner + last + 1) / 2;
    if (batch.first_blocks[middle] <= blockIdx.x) {
      owner = middle;
    } else {
      last = middle - 1;
    }
  }
  if (batch.is_first) wait_for_previous_kernel();
  if (!batch.is_last) let_next_kernel_start();
  kind(batch.items[owner], blockIdx.x - batch.first_blocks[owner]);
  if (!batch.is_first && blockIdx.x == gridDim.x - 1) wait_for_previous_kernel();
}

template <typename Kind>
class Batcher {
  using Item = typename Kind::Item;

 public:
  Batcher(const Kind& kind, cudaStream_t stream) : kind_(kind), stream_(stream) {}

  void add(const Item& item, int64_t blocks) {
    if (batch_.size == batch_.kCapacity || blocks_ + blocks > INT32_MAX) flush(/*is_last=*/false);
    batch_.first_blocks[batch_.size] = blocks_;
    batch_.items[batch_.size++] = item;
    blocks_ += blocks;
  }

  void flush(bool is_last = true) {
    if (batch_.size == 0) return;
    batch_.is_last = is_last;
    if (Batch<Item, kSmallBatchBytes> small; batch_.size <= small.kCapacity) {
      small.size = batch_.size;
      small.is_first = batch_.is_first;
      small.is_last = is_last;
      std::copy_n(batch_.first_blocks, batch_.size, small.first_blocks);
      std::copy_n(batch_.items, batch_.size, small.items);
      run(small);
    } else {
      run(batch_);
    }
    batch_.size = 0;
    batch_.is_first = false;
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
