// A pool is one thread's columns of a bag, or of a part of one.
//
//   empty()
//   take(values, weight, position)   ids come in their order
//   merge(later)
//   write(reader, sink, bag)
#pragma once

#include "kernels/bags/bag_reader.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/run.cuh"

namespace gpuops::bags {

// One thread's columns of the result.
template <typename T, int kVector>
struct BagSink {
  T* columns;
  int32_t* winners;
  int64_t row_stride;
  bool stores_vectors;
  bool is_mean;

  __device__ void put(uint32_t bag, const Vector<T, kVector>& values) const {
    T* row = columns + bag * row_stride;
    if (stores_vectors) return store_streaming(row, values);
#pragma unroll
    for (int k = 0; k < kVector; ++k) row[k] = values[k];
  }
};

// Sum and mean.
template <typename T, int kVector>
struct SumPool {
  using Acc = Accumulator<T>;
  static constexpr bool kIsMax = false;

  segments::Run<Sum<Acc>, kVector> sum;

  __device__ static SumPool empty() { return {}; }

  __device__ void take(const Vector<T, kVector>& values, Acc weight, uint32_t /*position*/) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) sum.values[k] = fma(weight, widen(values[k]), sum.values[k]);
    ++sum.count;
  }

  __device__ void merge(const SumPool& later) { sum.join(later.sum); }

  __device__ void write(const BagReader<T>& /*reader*/, const BagSink<T, kVector>& sink,
                        uint32_t bag) {
    if (sink.is_mean && sum.count > 1) sum.divide_by_count();
    Vector<T, kVector> results;
#pragma unroll
    for (int k = 0; k < kVector; ++k) results[k] = narrow<T>(sum.values[k]);
    sink.put(bag, results);
  }
};

// As in PyTorch, a bag's first id wins until a greater value comes. So a NaN there stays, and any
// other is passed over. That rule is applied last, since only the rest can be merged in parts.
template <typename T, int kVector>
struct MaxPool {
  using Acc = Accumulator<T>;
  static constexpr bool kIsMax = true;

  Acc best[kVector];
  int32_t positions[kVector];  // -1 until a value exceeds -inf
  int32_t first;               // -1 in an empty pool

  __device__ static MaxPool empty() {
    MaxPool pool{.first = -1};
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      pool.best[k] = lowest<Acc>();
      pool.positions[k] = -1;
    }
    return pool;
  }

  __device__ void offer(int k, Acc value, int32_t position) {
    if (!(value > best[k])) return;
    best[k] = value;
    positions[k] = position;
  }

  __device__ void take(const Vector<T, kVector>& values, Acc /*weight*/, uint32_t position) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) offer(k, widen(values[k]), position);
    if (first < 0) first = position;
  }

  __device__ void merge(const MaxPool& later) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) offer(k, later.best[k], later.positions[k]);
    if (first < 0) first = later.first;
  }

  __device__ void write(const BagReader<T>& reader, const BagSink<T, kVector>& sink, uint32_t bag) {
    Packed<T, kVector> first_values = {};
    if (first >= 0) first_values.load(reader.columns_of(reader.id_at(first)));
    Vector<T, kVector> results = first_values.unpack();
    Vector<int32_t, kVector> winners;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      const bool first_stays = !(best[k] > widen(results[k])) || first < 0;
      if (!first_stays) results[k] = narrow<T>(best[k]);
      winners[k] = first_stays ? first : positions[k];
    }
    sink.put(bag, results);
    store(sink.winners + bag * sink.row_stride, winners);
  }
};

}  // namespace gpuops::bags
