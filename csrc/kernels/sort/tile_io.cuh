// Brings a block's keys in, and takes them out again with their positions or their values.
#pragma once

#include <cuda_pipeline.h>

#include "kernels/sort/block_tile.cuh"

namespace gpuops::sort {

// Calls body<T>() with the type of the keys, which are kept as Bits. Bytes are kept as 16 bits.
template <typename Bits, typename Body>
__device__ __forceinline__ void dispatch_key(const BlockArgs& args, const Body& body) {
  constexpr int kBytes = sizeof(Bits);
  dispatch_size<kBytes == 2 ? 1 : kBytes, kBytes>(args.views[kKeys].element_bytes, body);
}

// Puts each key in key_in(place), in shared memory, with all of a thread's loads in flight at once.
template <typename Bits>
__device__ __forceinline__ void read_keys(const BlockArgs& args, const BlockTile& tile,
                                          const auto& key_in) {
  const View& source = args.views[kSourceKeys];
  if constexpr (sizeof(Bits) >= 4) {  // the least that a copy can move without a register
    tile.walk<kCellsUnrolled>(kSourceKeys, [&](int, Cell cell, const auto& offset_in) {
      __pipeline_memcpy_async(&key_in(cell.place),
                              elements_of<Bits>(source) + offset_in(kSourceKeys), sizeof(Bits));
    });
    __pipeline_commit();
    __pipeline_wait_prior(0);
  } else {
    uint32_t bits[kRun] = {};
    dispatch_key<Bits>(args, [&]<typename T>() {
      tile.walk(kSourceKeys, [&](int i, Cell, const auto& offset_in) {
        bits[i] = elements_of<T>(source)[offset_in(kSourceKeys)];
      });
    });
    tile.walk(kSourceKeys, [&](int i, Cell cell, const auto&) { key_in(cell.place) = bits[i]; });
  }
}

template <typename Bits>
struct SortedKey {
  Bits bits;
  int position;  // from the tile's first
};

// key_at(cell) is the SortedKey that belongs there.
template <typename Bits>
__device__ __forceinline__ void write_keys(const BlockArgs& args, const BlockTile& tile,
                                           const auto& key_at) {
  const View& indices = args.views[kIndices];
  const auto write_with = [&]<typename Index>() {
    dispatch_key<Bits>(args, [&]<typename T>() {
      tile.walk<kCellsUnrolled>(kKeys, [&](int, Cell cell, const auto& offset_in) {
        const SortedKey<Bits> key = key_at(cell);
        elements_of<T>(args.views[kKeys])[offset_in(kKeys)] = key.bits;
        if constexpr (!std::is_void_v<Index>) {
          elements_of<Index>(indices)[offset_in(kIndices)] = tile.first_position + key.position;
        }
      });
    });
  };
  if (indices.data) return dispatch_size<2, 8>(indices.element_bytes, write_with);
  write_with.template operator()<void>();
}

// A word of every value is read before any is written, as they may be sorted in place.
__device__ __forceinline__ void move_values(const BlockArgs& args, const BlockTile& tile,
                                            const auto& key_at) {
  const int bytes = args.views[kValues].element_bytes;
  const int words = max(bytes / 4, 1);
#pragma unroll 1
  for (int word = 0; word < words; ++word) {
    uint32_t held[kRun] = {};
    tile.walk(kValues, [&](int i, Cell cell, const auto&) {
      const int64_t from = tile.offset(kSourceValues, cell.slice, key_at(cell).position);
      dispatch_size<1, 4>(bytes, [&]<typename T>() {
        held[i] = elements_of<T>(args.views[kSourceValues])[from * words + word];
      });
    });
    __syncthreads();
    tile.walk(kValues, [&](int i, Cell, const auto& offset_in) {
      const int64_t to = offset_in(kValues);
      dispatch_size<1, 4>(bytes, [&]<typename T>() {
        elements_of<T>(args.views[kValues])[to * words + word] = held[i];
      });
    });
  }
}

}  // namespace gpuops::sort
