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

// Integers are exact, so they need no tree, whose 64-bit states would spill.
template <typename Leaf, typename In, int kVector, typename Map>
__device__ __forceinline__ void take_integers(typename Leaf::State& state,
                                              const Vector<In, kVector>& elements, const Map& map,
                                              int first_index, int count) {
  constexpr int kGroup = kVector < 4 ? kVector : 4;
#pragma unroll
  for (int first = 0; first < kVector; first += kGroup) {
    typename Leaf::Value values[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) values[i] = elements[first + i];
    state =
        Leaf::combine(state, reduce_values<Leaf>(values, map, first_index + first, count - first));
  }
}

// Reduces the `count` elements, at least one, that begin `offset` bytes into `words`.
template <typename In, typename Leaf, int kWords = kPieceWords, typename Map>
__device__ __forceinline__ typename Leaf::State reduce_piece(const uint4* words, unsigned offset,
                                                             bool is_aligned, int count,
                                                             const Map& map) {
  constexpr int kVector = kWordBytes / sizeof(In);
  const auto read = [&](int word) {
    return Packed<In, kVector>{is_aligned ? words[offset / kWordBytes + word]
                                          : read_misaligned(words + word, offset)};
  };
  if constexpr (std::is_integral_v<In>) {
    auto state = Leaf::identity();
    const int whole = count / kVector;
    map.template specialize<In>([&](const Map& known) {
#pragma unroll 1
      for (int word = 0; word < whole; ++word)
        take_integers<Leaf>(state, read(word).unpack(), known, word * kVector, kVector);
    });
    if (const int rest = count % kVector)
      take_integers<Leaf>(state, read(whole).unpack(), map, whole * kVector, rest);
    return state;
  } else {
    return subtree<Leaf, kWords>((count + kVector - 1) / kVector, [&](int word) {
      typename Leaf::Value values[kVector];
      widen(read(word), values);
      return reduce_values<Leaf>(values, map, word * kVector, count - word * kVector);
    });
  }
}

}  // namespace gpuops::reduce
