#pragma once

#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/embedding/views.h"

namespace gpuops::embedding {

// A thread's columns of the sum of `count` gradients.
template <typename Acc, int kVector>
struct RowSum {
  Acc values[kVector];
  uint32_t count;

  __device__ void operator+=(const RowSum& other) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) values[k] += other.values[k];
    count += other.count;
  }

  // A float64 reciprocal is exact enough to round as a float32 division would. Eight divisions
  // would make the unrolled loop around them three times as long.
  __device__ void divide_by_count() {
    const double reciprocal = 1.0 / count;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      values[k] = std::is_same_v<Acc, float> ? values[k] * reciprocal : values[k] / count;
    }
  }
};

// Puts finished sums into one thread's columns of the table, rounding once. Reading a row is a
// step of its own, so that the caller can have it in flight beside the gradients.
template <typename Out, int kVector, Write kWrite>
class TableWriter {
 public:
  using Acc = Accumulator<Out>;
  using Old = Packed<Out, kVector>;

  __device__ TableWriter(const TableView& table, const Update& update, int64_t column)
      : columns_(static_cast<Out*>(table.data) + column * table.column_stride),
        row_stride_(table.row_stride),
        divide_by_count_(update.divide_by_count) {
    if constexpr (kWrite == Write::kAdd) {
      factor_ = update.alpha * (update.scale ? read_scalar(update.scale, update.scale_dtype) : 1.0);
    }
  }

  __device__ void fetch(uint32_t row, Old& old) const {
    if constexpr (kWrite == Write::kAdd) old.load(columns_ + row * row_stride_);
  }

  __device__ void write(uint32_t row, RowSum<Acc, kVector> sum, const Old& old) const {
    if (kWrite == Write::kAdd && sum.count == 0) return;
    if (divide_by_count_ && sum.count > 1) sum.divide_by_count();
    Vector<Out, kVector> result;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      Acc value = sum.values[k];
      if constexpr (kWrite == Write::kAdd) value = fma(factor_, value, widen(old.unpack()[k]));
      result[k] = narrow<Out>(value);
    }
    store(columns_ + row * row_stride_, result);
  }

 private:
  Out* columns_;
  int64_t row_stride_;
  bool divide_by_count_;
  Acc factor_ = 1;
};

}  // namespace gpuops::embedding
