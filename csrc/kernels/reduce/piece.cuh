// A piece is up to 128 bytes of adjacent elements, which one thread reduces. Pieces come through
// shared memory: the copies are whole aligned words, coalesced and held in no register, while the
// thread sees its elements in logical order wherever they began.
#pragma once

#include "kernels/common/tree.cuh"
#include "kernels/common/widen_packed.cuh"
#include "kernels/reduce/tuning.h"

namespace gpuops::reduce {

inline constexpr int kWordBytes = kMaxVectorBytes;
inline constexpr int kPieceWords = kPieceBytes / kWordBytes;
// One more word holds the end of a misaligned piece, and puts the lanes on different banks.
inline constexpr int kSlotWords = kPieceWords + 1;

// The aligned words that hold some bytes. The first may begin before the input, but within its
// allocation. The last is cut short where it would run past the input's end.
struct alignas(16) WordRange {
  const char* start;
  int skipped;
  int bytes;  // from `start`

  __device__ static WordRange around(const void* first, int bytes, const void* input_end) {
    const int skipped = reinterpret_cast<uintptr_t>(first) % kWordBytes;
    const char* start = static_cast<const char*>(first) - skipped;
    const int whole_words = (skipped + bytes + kWordBytes - 1) & -kWordBytes;
    return {start, skipped, start + whole_words <= input_end ? whole_words : skipped + bytes};
  }

  __device__ void copy_if_whole(int word, uint4* words) const {
    asm volatile(
        "{ .reg .pred is_whole;"
        "  setp.le.s32 is_whole, %2, %3;"
        "  @is_whole cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
            shared_address(words + word)),
        "l"(start + word * kWordBytes), "r"((word + 1) * kWordBytes), "r"(bytes)
        : "memory");
  }

  __device__ void copy_cut_word(uint4* words) const {
#pragma unroll 1
    for (int at = bytes & -kWordBytes; at < bytes; ++at)
      reinterpret_cast<char*>(words)[at] = start[at];
  }

  __device__ static unsigned shared_address(const void* pointer) {
    return __cvta_generic_to_shared(pointer);
  }
};

__device__ inline void wait_for_warps_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncwarp();
}

__device__ inline uint4 read_misaligned(const uint4* words, unsigned offset) {
  const unsigned* parts = reinterpret_cast<const unsigned*>(words) + offset / 4;
  const auto part = [&](int i) { return __funnelshift_r(parts[i], parts[i + 1], offset * 8); };
  return {part(0), part(1), part(2), part(3)};
}

// Reduces the `count` elements, at least one, that begin `offset` bytes into `words`.
template <typename In, typename Leaf, int kWords = kPieceWords, typename Map>
__device__ __forceinline__ typename Leaf::State reduce_piece(const uint4* words, unsigned offset,
                                                             bool is_aligned, int count,
                                                             const Map& map) {
  constexpr int kVector = kWordBytes / sizeof(In);
  return subtree<Leaf, kWords>((count + kVector - 1) / kVector, [&](int word) {
    const Packed<In, kVector> packed{is_aligned ? words[offset / kWordBytes + word]
                                                : read_misaligned(words + word, offset)};
    typename Leaf::Value values[kVector];
    widen(packed, values);
    return reduce_values<Leaf>(values, map, word * kVector, count - word * kVector);
  });
}

}  // namespace gpuops::reduce
