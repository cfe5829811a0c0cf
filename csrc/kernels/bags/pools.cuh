// A pool is one thread's columns of a bag, or of a part of one.
//
//   empty()
//   take(values, weight, position)   ids come in their order
//   merge(later)
//   write(args, bag, column)
#pragma once

#include "kernels/bags/problem.h"
#include "kernels/common/vector.cuh"
#include "kernels/segments/run.cuh"

namespace gpuops::bags {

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

  __device__ void write(const PoolArgs& args, uint32_t bag, int64_t column) {
    if (args.bags.mode == BagMode::kMean && sum.count > 1) sum.divide_by_count();
    Vector<T, kVector> results;
#pragma unroll
    for (int k = 0; k < kVector; ++k) results[k] = narrow<T>(sum.values[k]);
    store(static_cast<T*>(args.out) + bag * args.table.width + column, results);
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

  __device__ void write(const PoolArgs& args, uint32_t bag, int64_t column) {
    const TableView& table = args.table;
    Packed<T, kVector> first_values = {};
    if (first >= 0) {
      first_values.load(static_cast<const T*>(table.data) + column * table.column_stride +
                        args.ids.row_of(args.ids.values[first]) * table.row_stride);
    }
    Vector<T, kVector> results = first_values.unpack();
    Vector<int32_t, kVector> winners;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      const bool first_stays = !(best[k] > widen(results[k])) || first < 0;
      if (!first_stays) results[k] = narrow<T>(best[k]);
      winners[k] = first_stays ? first : positions[k];
    }
    store(static_cast<T*>(args.out) + bag * table.width + column, results);
    store(args.max_positions + bag * table.width + column, winners);
  }
};

}  // namespace gpuops::bags
