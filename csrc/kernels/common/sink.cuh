// Where a stage's states go.
#pragma once

#include "kernels/common/numeric.cuh"
#include "kernels/common/offsets.cuh"
#include "kernels/common/reducers.cuh"

namespace gpuops {

// Which NaN payload float64 arithmetic keeps depends on how the compiler ordered its operands.
template <typename T>
__device__ T with_canonical_nan(T value) {
  if constexpr (std::is_same_v<T, double>) {
    if (isnan(value)) return cuda::std::numeric_limits<double>::quiet_NaN();
  }
  return value;
}

// The output's dtype is a run-time choice, made once for all of a thread's results.
struct Sink {
  void* partials;  // if not null, states go here for the second stage
  void* values;
  int64_t* indices;
  void* scaled_sums;  // if not null, a logsumexp is left in two parts, and `values` gets the max
  Dtype dtype;
  bool adds;
  bool reverses;
  bool averages;
  int64_t count;  // what an average divides by
  double inverse_count;
  StridedLayout layout;  // from an output's number to its place in the above

  // Writes the states of the outputs first, first + step, ... that lie below `end`.
  template <typename R, int kCount>
  __device__ __forceinline__ void write(const typename R::State (&states)[kCount], int64_t first,
                                        int step, int64_t end, int64_t split = 0) const {
    int64_t offsets[kCount];
    offsets_of(layout, first, step, offsets);
    write_at<R>(states, offsets, step, min(end - first, int64_t{kCount} * step), split);
  }

  // The same with the outputs' offsets at hand. `span` counts from the first output to the end.
  template <typename R, int kCount>
  __device__ __forceinline__ void write_at(const typename R::State (&states)[kCount],
                                           const int64_t (&offsets)[kCount], int step = 1,
                                           int span = kCount, int64_t split = 0) const {
    const auto for_each = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (i * step < span) visit(i, offsets[i]);
      }
    };

    if (partials) {
      auto* of_split = static_cast<typename R::State*>(partials) + split;
      return for_each([&](int i, int64_t at) { of_split[at] = states[i]; });
    }
    if constexpr (R::kHasIndex) {
      for_each([&](int i, int64_t at) { indices[at] = states[i].index; });
      if (!values) return;
    }
    if constexpr (std::is_same_v<typename R::State, ScaledSum<typename R::Value>>) {
      if (scaled_sums) {
        return for_each([&](int i, int64_t at) {
          static_cast<typename R::Value*>(values)[at] = states[i].max;
          static_cast<typename R::Value*>(scaled_sums)[at] = states[i].sum;
        });
      }
    }
    typename R::Value results[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) results[i] = R::result(states[i]);
    finish(results);
    dispatch_dtype<typename R::Value>([&]<typename Out>() {
      Out* out = static_cast<Out*>(values);
      if (adds) for_each([&](int i, int64_t at) { results[i] = add(results[i], widen(out[at])); });
      for_each([&](int i, int64_t at) { out[at] = narrow<Out>(with_canonical_nan(results[i])); });
    });
  }

  template <typename R>
  __device__ __forceinline__ void write_one(typename R::State state, int64_t output,
                                            int64_t split = 0) const {
    write_at<R, 1>({state}, {layout.offset_of(output)}, 1, 1, split);
  }

  template <typename T, int kCount>
  __device__ void finish(T (&results)[kCount]) const {
    if (reverses) {
#pragma unroll
      for (T& result : results) result = reversed(result);
    }
    if constexpr (std::is_same_v<T, float>) {
      if (!averages) return;
      // A float64 reciprocal is exact enough to round as a division would.
#pragma unroll
      for (T& result : results) result *= inverse_count;
    } else if constexpr (std::is_same_v<T, double>) {
      if (!averages) return;
#pragma unroll
      for (T& result : results) result /= count;
    }
  }

  // Integers are truncated, so their sign does not matter.
  template <typename T, typename Body>
  __device__ __forceinline__ void dispatch_dtype(const Body& body) const {
    if constexpr (std::is_same_v<T, float>) {
      if (dtype == Dtype::kBFloat16) return body.template operator()<__nv_bfloat16>();
      if (dtype == Dtype::kFloat16) return body.template operator()<__half>();
    } else if constexpr (std::is_integral_v<T>) {
      if (dtype == Dtype::kUInt8 || dtype == Dtype::kInt8)
        return body.template operator()<int8_t>();
      if (dtype == Dtype::kInt16) return body.template operator()<int16_t>();
      if (dtype == Dtype::kInt32) return body.template operator()<int32_t>();
    }
    body.template operator()<T>();
  }
};

}  // namespace gpuops
