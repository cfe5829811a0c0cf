// The writers for pieces.cuh. They undo what a source reversed, and round once.
#pragma once

#include "kernels/scatter/columns.cuh"

namespace gpuops::scatter {

template <typename Reducer, int kVector, typename Acc = typename Reducer::Value>
__device__ Vector<Acc, kVector> results_of(Vector<Acc, kVector> states, Reduce reduce,
                                           uint32_t count) {
#pragma unroll
  for (int k = 0; k < kVector; ++k) states[k] = Reducer::result(states[k]);
  if constexpr (std::is_same_v<Reducer, Max<Acc>>) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      if (reduce == Reduce::kMin) states[k] = reversed(states[k]);
    }
  } else if constexpr (std::is_floating_point_v<Acc>) {
    if (reduce == Reduce::kMean && count > 1) divide_all(states.elements, count);
  }
  return states;
}

// Adds the old value of `job.out` to a state and its count, if the job asks for that.
template <typename Reducer, typename Acc>
__device__ void include_old(const Propagation& job, const void* old, Acc& state, uint32_t& count) {
  if (!job.includes_out) return;
  const Acc value = read_scalar(old, job.out.dtype);
  state = Reducer::combine(job.reduce == Reduce::kMin ? reversed(value) : value, state);
  ++count;
}

template <typename Reducer, typename T, int kVector>
class SliceWriter {
 public:
  __device__ SliceWriter(const Propagation& job, int64_t column)
      : out_(job.out, column), job_(job) {}

  __device__ void write(uint32_t row, Vector<Accumulator<T>, kVector> states,
                        uint32_t count) const {
    if constexpr (kVector == 1) include_old<Reducer>(job_, out_.in_row(row), states[0], count);
    const bool is_copy = std::is_same_v<Reducer, Sum<Accumulator<T>>> && job_.only_copies;
    const auto results = is_copy ? states : results_of<Reducer>(states, job_.reduce, count);
    Vector<T, kVector> rounded;
#pragma unroll
    for (int k = 0; k < kVector; ++k) rounded[k] = narrow<T>(results[k]);
    store_streaming(out_.in_row(row), rounded);
  }

  __device__ void write_empty(uint32_t row) const { store(out_.in_row(row), Vector<T, kVector>{}); }

 private:
  Columns<T> out_;
  const Propagation& job_;
};

// One column, of any type that the reducer's values accumulate.
template <typename Reducer>
class AnyWriter {
 public:
  using Acc = typename Reducer::Value;

  __device__ AnyWriter(const Propagation& job, int64_t column)
      : job_(job), column_offset_(job.out.columns.offset_of(column)) {}

  __device__ void write(uint32_t row, Vector<Acc, 1> state, uint32_t count) const {
    if constexpr (std::is_floating_point_v<Acc>) {
      const char* old =
          static_cast<char*>(job_.out.data) + offset_in(row) * size_of(job_.out.dtype);
      include_old<Reducer>(job_, old, state[0], count);
    }
    put(row, results_of<Reducer>(state, job_.reduce, count)[0]);
  }

  __device__ void write_empty(uint32_t row) const { put(row, 0); }

 private:
  __device__ int64_t offset_in(uint32_t row) const {
    return column_offset_ + row * job_.out.row_stride;
  }

  __device__ void put(uint32_t row, Acc value) const {
    const int64_t at = offset_in(row);
    if constexpr (std::is_integral_v<Acc>) {
      write_integer(job_.out.data, job_.out.dtype, at, value);
    } else {
      write_scalar(job_.out.data, job_.out.dtype, at, value);
    }
  }

  const Propagation& job_;
  int64_t column_offset_;
};

}  // namespace gpuops::scatter
