// A merge sort of a few slices in one block, which reads and writes each key once.
//
// A thread sorts a run of adjacent keys in registers. Its team, which has as many threads as the
// slice needs and not a power of two, then merges the runs in pairs through shared memory.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/sort/block_tile.cuh"
#include "kernels/sort/items.cuh"
#include "kernels/sort/key_order.cuh"
#include "kernels/sort/merge.cuh"
#include "kernels/sort/network.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {

template <typename Item>
constexpr int kKeyBytes = std::is_same_v<Item, ShortItem> ? 2 : sizeof(typename Item::Word);

// Shared memory holds a tagged item's bits and position while it is on its way in or out, and
// between those its rank, tagged with its position and sign. A bare item is always its bits.
template <typename Item, int kRun>
class BlockSorter {
  using Word = typename Item::Word;
  static constexpr int kBitsShift = std::is_same_v<Item, ShortItem> ? 16 : 0;

 public:
  __device__ BlockSorter(const BlockArgs& args, const KeyOrder<Word>& order, int64_t* shared)
      : args_(args),
        order_(order),
        tile_(args, shared),
        items_(reinterpret_cast<Item*>(shared + kSlots * args.plan.slices)),
        slice_(args.by_team.quotient(threadIdx.x)),
        member_(threadIdx.x - slice_ * args.plan.team_threads),
        has_run_(slice_ < tile_.slices),
        own_(items_ + slice_ * args.plan.pitch + member_ * kRun) {}

  __device__ __forceinline__ void sort() {
    read_keys();
    __syncthreads();
    if (has_run_) sort_run();
    for (int width = 1; width < args_.plan.team_threads; width *= 2) merge(width);
    if (has_run_) unrank_run();
    __syncthreads();
    write_keys();
    if constexpr (!kIsBare<Item>) {
      if (args_.views[kValues].data) move_values();
    }
  }

 private:
  template <typename Body>
  __device__ __forceinline__ void dispatch_key(const Body& body) const {
    constexpr int kBytes = kKeyBytes<Item>;
    dispatch_size<kBytes == 2 ? 1 : kBytes, kBytes>(args_.views[kKeys].element_bytes, body);
  }

  __device__ static Item with_bits(Word bits, uint32_t position) {
    return Item::of(bits << kBitsShift, position);
  }
  __device__ static Word bits_in(const Item& item) { return item.key() >> kBitsShift; }

  __device__ __forceinline__ void read_keys() {
    Word bits[kRun] = {};
    dispatch_key([&]<typename T>() {
      tile_.walk<kRun>(kSourceKeys, [&](int i, Cell, const auto& offset_in) {
        bits[i] = elements_of<T>(args_.views[kSourceKeys])[offset_in(kSourceKeys)];
      });
    });
    tile_.walk<kRun>(kSourceKeys, [&](int i, Cell cell, const auto&) {
      items_[cell.place] = with_bits(bits[i], 0);
    });
  }

  __device__ __forceinline__ void sort_run() {
    using Ranked = std::conditional_t<kIsBare<Item>, TaggedItem<Word>, Item>;
    Ranked ranked[kRun];
    const int count = tile_.length - member_ * kRun;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Word bits = bits_in(own_[i]);
      const uint32_t tag = kIsBare<Item> ? i : 2 * (member_ * kRun + i) + order_.sign_of(bits);
      ranked[i] = i < count ? Ranked::of(order_.rank_of(bits), tag)
                            : Ranked::of(~Word{0}, kIsBare<Item> ? i : UINT32_MAX);
    }
    sort_in_registers(ranked);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if constexpr (kIsBare<Item>) {
        run_[i] = own_[ranked[i].tag()];
      } else {
        run_[i] = ranked[i];
      }
    }
  }

  __device__ __forceinline__ void share_run() {
#pragma unroll
    for (int i = 0; i < kRun; ++i) own_[i] = run_[i];
  }

  // Merges the runs of `width` threads in pairs.
  __device__ __forceinline__ void merge(int width) {
    if (has_run_) share_run();
    __syncthreads();
    const int first = member_ & -(2 * width);
    const auto bound = [&](int member) { return min(member * kRun, tile_.length); };
    const auto rank_of = [&](const Item& item) {
      if constexpr (kIsBare<Item>) {
        return order_.rank_of(item.bits);
      } else if constexpr (std::is_same_v<Item, ShortItem>) {
        return item.word;
      } else {
        return item.key();
      }
    };
    if (has_run_) {
      merge_runs(own_ - member_ * kRun, bound(first), bound(first + width),
                 bound(first + 2 * width), (member_ - first) * kRun, rank_of, run_);
    }
    __syncthreads();
  }

  // A NaN's bits are read again, before anything is written.
  __device__ __forceinline__ void unrank_run() {
    if constexpr (kIsBare<Item>) {
      share_run();
    } else {
      bool has_nan = false;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const Item item = run_[i];
        own_[i] = with_bits(order_.bits_of(item.key(), item.tag() & 1), item.tag() >> 1);
        has_nan |= order_.is_nan(item.key());
      }
      if (!has_nan) return;
#pragma unroll 1
      for (int i = 0; i < min(tile_.length - member_ * kRun, kRun); ++i) {
        if (!order_.is_nan(order_.rank_of(bits_in(own_[i])))) continue;
        const uint32_t position = own_[i].tag();
        const int64_t offset = tile_.offset(kSourceKeys, slice_, position);
        dispatch_key([&]<typename T>() {
          own_[i] = with_bits(elements_of<T>(args_.views[kSourceKeys])[offset], position);
        });
      }
    }
  }

  __device__ __forceinline__ void write_keys() const {
    const View& indices = args_.views[kIndices];
    const auto write_with = [&]<typename Index>() {
      dispatch_key([&]<typename T>() {
        tile_.walk<kRun, kStoresInFlight>(kKeys, [&](int, Cell cell, const auto& offset_in) {
          const Item item = items_[cell.place];
          elements_of<T>(args_.views[kKeys])[offset_in(kKeys)] = bits_in(item);
          if constexpr (!std::is_void_v<Index>) {
            elements_of<Index>(indices)[offset_in(kIndices)] = tile_.first_position + item.tag();
          }
        });
      });
    };
    if constexpr (!kIsBare<Item>) {
      if (indices.data) return dispatch_size<2, 8>(indices.element_bytes, write_with);
    }
    write_with.template operator()<void>();
  }

  // The block reads a word of every value before it writes any, as they may be sorted in place.
  __device__ __forceinline__ void move_values() const {
    const int bytes = args_.views[kValues].element_bytes;
    const int words = max(bytes / 4, 1);
#pragma unroll 1
    for (int word = 0; word < words; ++word) {
      uint32_t held[kRun] = {};
      tile_.walk<kRun>(kValues, [&](int i, Cell cell, const auto&) {
        const int64_t from = tile_.offset(kSourceValues, cell.slice, items_[cell.place].tag());
        dispatch_size<1, 4>(bytes, [&]<typename T>() {
          held[i] = elements_of<T>(args_.views[kSourceValues])[from * words + word];
        });
      });
      __syncthreads();
      tile_.walk<kRun>(kValues, [&](int i, Cell, const auto& offset_in) {
        const int64_t to = offset_in(kValues);
        dispatch_size<1, 4>(bytes, [&]<typename T>() {
          elements_of<T>(args_.views[kValues])[to * words + word] = held[i];
        });
      });
    }
  }

  const BlockArgs& args_;
  const KeyOrder<Word>& order_;
  const BlockTile tile_;
  Item* items_;
  int slice_;
  int member_;  // of the slice's team
  bool has_run_;
  Item* own_;
  Item run_[kRun];
};

template <typename Item, int kRun>
__global__ void __launch_bounds__(max_block_threads(kKeyBytes<Item>),
                                  blocks_per_sm(kKeyBytes<Item>))
    block_sort_kernel(const __grid_constant__ BlockArgs args,
                      const __grid_constant__ KeyOrder<typename Item::Word> order) {
  extern __shared__ int64_t shared_offsets[];
  BlockSorter<Item, kRun> sorter(args, order, shared_offsets);
  wait_for_previous_kernel();
  sorter.sort();
}

template <typename Item, int kChoice = 0>
void run_block_sort(const Plan& plan, const BlockArgs& args, cudaStream_t stream) {
  constexpr int kRun = kRunLengths[kChoice];
  if constexpr (kRun < longest_run(kKeyBytes<Item>)) {
    if (plan.block.run > kRun) return run_block_sort<Item, kChoice + 1>(plan, args, stream);
  }
  launch(block_sort_kernel<Item, kRun>,
         {.blocks = plan.block.blocks,
          .threads = dim3(plan.block.threads),
          .shared_bytes = static_cast<size_t>(plan.block.shared_bytes),
          .start = Start::kEarly,
          .max_shared_bytes = plan.block.max_shared_bytes},
         stream, args, {plan.dtype, plan.descending});
}

}  // namespace gpuops::sort
