// A merge sort of a few slices in one block, which reads and writes each key once.
//
// A thread sorts a run of adjacent keys in registers. Its team, which has as many threads as the
// slice needs and not a power of two, then merges the runs in pairs through shared memory. A
// longer slice has a block for each tile. Those of one cluster go on to merge their tiles in pairs.
#pragma once

#include "kernels/common/key_order.h"
#include "kernels/common/launch.cuh"
#include "kernels/sort/block_tile.cuh"
#include "kernels/sort/cluster.cuh"
#include "kernels/sort/items.cuh"
#include "kernels/sort/merge.cuh"
#include "kernels/sort/network.cuh"
#include "kernels/sort/piece.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {

template <typename Item>
constexpr int kKeyBytes = std::is_same_v<Item, ShortItem> ? 2 : sizeof(typename Item::Word);

// Shared memory holds a tagged item's bits and position while it is on its way in or out, and
// between those its rank, tagged with its position and sign. A bare item is its bits, or its rank
// while ranks alone are sorted.
template <typename Item, int kRun, bool kInCluster>
class BlockSorter {
  using Word = typename Item::Word;
  static constexpr int kBitsShift = std::is_same_v<Item, ShortItem> ? 16 : 0;

 public:
  __device__ BlockSorter(const BlockArgs& args, const KeyOrder<Word>& order, int64_t* shared)
      : args_(args),
        order_(order),
        tile_(args, shared),
        items_(reinterpret_cast<Item*>(shared + kSlots * args.plan.slices)),
        slice_(kInCluster ? 0 : args.by_team.quotient(threadIdx.x)),
        member_(threadIdx.x - slice_ * args.plan.team_threads),
        has_run_(kInCluster || slice_ < tile_.slices),
        own_(items_ + slice_ * args.plan.pitch + member_ * kRun) {}

  __device__ __forceinline__ void sort() {
    read_keys();
    __syncthreads();
    if (!try_sorting_ranks_alone()) {
      if (has_run_) sort_run();
      merge_team([&](const Item& item) { return rank_of(item); });
    }
    if constexpr (kInCluster) {
      for (int width = 1; width < args_.plan.cluster; width *= 2) merge_tiles(width);
    }
    if (has_run_) unrank_run();
    sync_slices();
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

  __device__ auto rank_of(const Item& item) const {
    if constexpr (kIsBare<Item>) {
      return order_.rank_of(item.bits);
    } else if constexpr (std::is_same_v<Item, ShortItem>) {
      return item.word;
    } else {
      return item.key();
    }
  }

  // The keys in the cluster's earlier tiles.
  __device__ uint32_t keys_before() const {
    return kInCluster ? blockIdx.x % args_.plan.cluster * args_.plan.tile : 0;
  }

  // Waits for all who may read what this block is about to write in place.
  __device__ void sync_slices() const {
    const bool is_in_place = args_.views[kKeys].data == args_.views[kSourceKeys].data;
    if (kInCluster && !kIsBare<Item> && is_in_place) {
      sync_cluster();
    } else {
      __syncthreads();
    }
  }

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
    const uint32_t first = keys_before() + member_ * kRun;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Word bits = bits_in(own_[i]);
      const uint32_t tag = kIsBare<Item> ? i : 2 * (first + i) + order_.sign_of(bits);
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

  // Where every rank gives back its key, the order of equal keys cannot show. Keys alone are then
  // sorted as plain numbers.
  __device__ __forceinline__ bool try_sorting_ranks_alone() {
    if constexpr (kIsBare<Item>) {
      const int count = has_run_ ? tile_.length - member_ * kRun : 0;
      Word ranks[kRun];
      bool is_lossless = true;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const Word bits = i < count ? own_[i].bits : 0;
        const Word rank = order_.rank_of(bits);
        is_lossless &= order_.bits_of(rank) == bits;
        ranks[i] = i < count ? rank : ~Word{0};
      }
      if (!__syncthreads_and(is_lossless)) return false;
      sort_in_registers(ranks);
#pragma unroll
      for (int i = 0; i < kRun; ++i) run_[i].bits = ranks[i];
      merge_team([](const Item& item) { return item.bits; });
#pragma unroll
      for (Item& item : run_) item.bits = order_.bits_of(item.bits);
      return true;
    } else {
      return false;
    }
  }

  __device__ __forceinline__ void share_run() {
#pragma unroll
    for (int i = 0; i < kRun; ++i) own_[i] = run_[i];
  }

  // Each level merges the runs of `width` threads in pairs.
  __device__ __forceinline__ void merge_team(const auto& rank_in) {
    const auto bound = [&](int member) { return min(member * kRun, tile_.length); };
    for (int width = 1; width < args_.plan.team_threads; width *= 2) {
      if (has_run_) share_run();
      __syncthreads();
      const int first = member_ & -(2 * width);
      if (has_run_) {
        merge_runs(own_ - member_ * kRun, bound(first), bound(first + width),
                   bound(first + 2 * width), (member_ - first) * kRun, rank_in, run_);
      }
      __syncthreads();
    }
  }

  // Merges the runs of `width` tiles in pairs. The block first copies its piece from the others,
  // since their shared memory is slow to read at random.
  __device__ __forceinline__ void merge_tiles(int width) {
    const int tile = args_.plan.tile;
    const auto item_at = [&](uint32_t position) {
      const int block = args_.by_tile.quotient(position);
      return read_in_block(block, items_, position - block * tile);
    };
    const auto for_each_place = [&](const auto& visit) {
      const int thread = thread_anew();
#pragma unroll
      for (int i = 0; i < kRun; ++i) visit(i, i * blockDim.x + thread);
    };
    const uint32_t length = min(args_.length - (tile_.first_position - keys_before()),
                                int64_t{tile} * args_.plan.cluster);
    const uint32_t first = min(keys_before(), length);

    share_run();
    sync_cluster();
    const Piece piece({first, static_cast<uint32_t>(width * tile), length}, first, tile_.length,
                      [&](uint32_t position) { return rank_of(item_at(position)); });
    // Places past the piece take any item, which is cheaper than skipping them.
    for_each_place(
        [&](int i, int place) { run_[i] = item_at(min(piece.source_of(place), length - 1)); });
    sync_cluster();
    for_each_place([&](int i, int place) { items_[place] = run_[i]; });
    __syncthreads();
    merge_runs(
        items_, 0, piece.from_first(), tile_.length, threadIdx.x * kRun,
        [&](const Item& item) { return rank_of(item); }, run_);
    __syncthreads();
  }

  // Positions now count from this tile's first key, so those from an earlier tile are negative. A
  // NaN's bits are read again, before anything is written.
  __device__ __forceinline__ void unrank_run() {
    if constexpr (kIsBare<Item>) {
      share_run();
    } else {
      bool has_nan = false;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const Item item = run_[i];
        own_[i] = with_bits(order_.bits_of(item.key(), item.tag() & 1),
                            (item.tag() >> 1) - keys_before());
        has_nan |= order_.is_nan(item.key());
      }
      if (!has_nan) return;
#pragma unroll 1
      for (int i = 0; i < min(tile_.length - member_ * kRun, kRun); ++i) {
        if (!order_.is_nan(order_.rank_of(bits_in(own_[i])))) continue;
        const int position = own_[i].tag();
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

  // A word of every value is read before any is written, as they may be sorted in place.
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
      sync_slices();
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

}  // namespace gpuops::sort
