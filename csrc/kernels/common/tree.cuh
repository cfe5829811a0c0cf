// The one order in which everything is reduced: a binary tree over adjacent indices, padded with
// the identity. Any aligned power-of-two range is a subtree, so a plan only chooses who computes
// which subtree, and the bits stay the same. Below are the subtrees of a thread, a loop and a
// block.
#pragma once

#include "kernels/common/merge_plan.h"

namespace gpuops {

// The unrolled tree over those of kSize leaves, from kFirst, that lie below `count`. The first
// must.
template <typename R, int kSize, int kFirst = 0, typename LeafAt>
__device__ __forceinline__ typename R::State subtree(int count, const LeafAt& leaf_at) {
  if constexpr (kSize == 1) {
    return leaf_at(kFirst);
  } else {
    constexpr int kHalf = kSize / 2;
    typename R::State state = subtree<R, kHalf, kFirst>(count, leaf_at);
    if (kFirst + kHalf < count) {
      state = R::combine(state, subtree<R, kHalf, kFirst + kHalf>(count, leaf_at));
    }
    return state;
  }
}

// The same tree as nested loops, for leaves whose code is too long to repeat.
template <typename R, int kSize, typename LeafAt>
__device__ __forceinline__ typename R::State rolled_subtree(int count, const LeafAt& leaf_at,
                                                            int first = 0) {
  if constexpr (kSize == 1) {
    return leaf_at(first);
  } else {
    typename R::State state = R::identity();
#pragma unroll 1
    for (int half = first; half < min(first + kSize, count); half += kSize / 2) {
      state = R::combine(state, rolled_subtree<R, kSize / 2>(count, leaf_at, half));
    }
    return state;
  }
}

// Maps and reduces the first `count` of a few values, which have indices from `first_index`.
template <typename R, int kSize, typename Map>
__device__ __forceinline__ typename R::State reduce_values(typename R::Value (&values)[kSize],
                                                           const Map& map, int first_index,
                                                           int count) {
  map.apply(values);
  typename R::State states[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) states[i] = R::lift(values[i], first_index + i);
  if (count < kSize) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) states[i] = i < count ? states[i] : R::identity();
  }
  return subtree<R, kSize>(kSize, [&](int i) { return states[i]; });
}

// Room for the levels of reduce_in_turn. Where leaves are small it lies in shared memory: registers
// would cost occupancy, and stores to local memory reach DRAM and slow the reads by a tenth.
template <typename State>
struct Stack {
  State* levels;  // null in a thread whose result is not wanted
  int stride;
};

// The tree over `count` leaves of equal size that come one after another. As in a binary counter,
// level k waits with a finished subtree of 2^k leaves while bit k of the leaves so far is set.
template <typename R, typename LeafAt>
__device__ __forceinline__ typename R::State reduce_in_turn(int count,
                                                            Stack<typename R::State> stack,
                                                            const LeafAt& leaf_at) {
  typename R::State state = R::identity();
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    if constexpr (R::kIsAssociative) {
      state = R::combine(state, leaf_at(i));
    } else {
      state = leaf_at(i);
      if (!stack.levels) continue;
      const bool is_last = i == count - 1;  // it takes up every waiting level
      typename R::State* level = stack.levels;
#pragma unroll 1
      for (int bits = i; is_last ? bits != 0 : bits & 1; bits >>= 1, level += stack.stride) {
        if (bits & 1) state = R::combine(*level, state);
      }
      if (!is_last) *level = state;
    }
  }
  return state;
}

// A stack for each of a block's warps, whose first lane holds its state.
template <typename State, int kThreads>
__device__ Stack<State> stack_of_warp() {
  __shared__ State levels[kThreads / kWarpSize][kMaxStackLevels];
  return {threadIdx.x % kWarpSize == 0 ? levels[threadIdx.x / kWarpSize] : nullptr, 1};
}

// The tree over groups of `lanes` adjacent lanes, or over the warp if that is more. The result is
// in each group's first.
template <typename R>
__device__ typename R::State reduce_lanes(typename R::State state, int lanes) {
  constexpr int kWords = sizeof(state) / sizeof(unsigned);
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    unsigned words[kWords];
    memcpy(words, &state, sizeof(state));
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = __shfl_down_sync(~0U, words[i], distance);
    typename R::State later;
    memcpy(&later, words, sizeof(later));
    state = R::combine(state, later);
  }
  return state;
}

// The tree over groups of `warps` adjacent warps, each of which has its state in its first lane.
// The result is in each group's first thread. The whole block must call it.
template <typename R>
__device__ typename R::State reduce_warps(typename R::State state, int warps) {
  __shared__ typename R::State of_warp[kWarpSize];
  if (warps <= 1) return state;
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  if (lane == 0) of_warp[warp] = state;
  __syncthreads();
  if (warp & (warps - 1)) return state;
  return reduce_lanes<R>(lane < warps ? of_warp[warp + lane] : R::identity(), warps);
}

}  // namespace gpuops
