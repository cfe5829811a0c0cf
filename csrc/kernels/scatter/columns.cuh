// One thread's view of the tensors: its own columns, in any row or for any edge.
#pragma once

#include "kernels/common/dispatch.cuh"
#include "kernels/common/gathered.cuh"
#include "kernels/common/reducers.cuh"
#include "kernels/common/widen_packed.cuh"
#include "kernels/scatter/problem.h"

namespace gpuops::scatter {

template <typename T>
class Columns {
 public:
  __device__ Columns(const Slices& slices, int64_t column)
      : first_(static_cast<T*>(slices.data) + slices.columns.offset_of(column)),
        row_bytes_(slices.row_stride * sizeof(T)) {}

  __device__ T* in_row(uint32_t row) const { return stepped(first_, row, row_bytes_); }

 private:
  T* first_;
  uint64_t row_bytes_;
};

template <typename Acc>
class HeadWeights {
 public:
  __device__ HeadWeights(const Weights& weights, int64_t column)
      : first_(static_cast<const Acc*>(weights.data)),
        edge_bytes_(weights.edge_stride * sizeof(Acc)) {
    if (column >= weights.head_width) {
      first_ += divide(column, weights.head_width) * weights.head_stride;
    }
  }

  __device__ bool are_given() const { return first_ != nullptr; }
  __device__ const Acc* of_edge(uint32_t edge) const { return stepped(first_, edge, edge_bytes_); }

 private:
  const Acc* first_;
  uint64_t edge_bytes_;
};

// Tells in which columns an edge's message was the extreme of its target, or was NaN.
template <typename T, int kVector>
class Referee {
 public:
  using Acc = Accumulator<T>;
  struct Loaded {
    Packed<T, kVector> rival;
    Packed<T, kVector> extreme;
    Acc weight;

    // The message is rounded as the result was.
    __device__ bool won(int k) const {
      const Acc message = widen(narrow<T>(multiply(weight, widen(rival.unpack()[k]))));
      return message == widen(extreme.unpack()[k]) || isnan(message);
    }
  };

  __device__ Referee(const Contest& contest, int64_t column)
      : rivals_(contest.rivals, column),
        extremes_(contest.extremes, column),
        weights_(contest.weights, column),
        is_reversed_(contest.is_reversed) {}

  __device__ void load(uint32_t source, uint32_t target, uint32_t edge, Loaded& loaded) const {
    loaded.rival.load(rivals_.in_row(is_reversed_ ? target : source));
    loaded.extreme.load(extremes_.in_row(is_reversed_ ? source : target));
    loaded.weight = weights_.are_given() ? *weights_.of_edge(edge) : 1;
  }

 private:
  Columns<T> rivals_;
  Columns<T> extremes_;
  HeadWeights<Acc> weights_;
  bool is_reversed_;
};

// Calls body<kVector>() with one of the sizes that usable_vector gives for T.
template <typename T, typename Body>
void dispatch_vector(int vector, const Body& body) {
  if constexpr (sizeof(T) <= 4) {
    constexpr int kWidest = kMaxVectorBytes / sizeof(T);
    if (vector == kWidest) return body.template operator()<kWidest>();
  }
  dispatch_power_of_two<1, sizeof(T) == 2 ? 2 : 1>(vector, body);
}

}  // namespace gpuops::scatter
