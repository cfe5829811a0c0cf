#pragma once

#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/launch.h"
#include "kernels/segments/run.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

struct NoArgs {};

// Puts finished runs into one thread's columns of the table, rounding once. Reading a row is a
// step of its own, so that the caller can have it in flight beside the values.
template <typename Out, int kColumns, Write kWrite>
class RowWriter {
 public:
  static constexpr int kVector = kColumns;
  using Acc = Accumulator<Out>;
  static constexpr int kBlocksPerSm = run_blocks_per_sm(kWrite, kVector * sizeof(Out));
  template <typename In>
  static constexpr int kBatch = run_batch(kWrite, kVector * sizeof(In), kVector * sizeof(Out));
  using Old = Packed<Out, kVector>;
  using Args = NoArgs;

  __device__ RowWriter(const RunsArgs& args, Args /*none*/, int64_t column)
      : columns_(static_cast<Out*>(args.table.data) + column * args.table.column_stride),
        row_stride_(args.table.row_stride),
        divide_by_count_(args.update.divide_by_count) {
    const Update& update = args.update;
    if constexpr (kWrite == Write::kAdd) {
      factor_ = update.alpha * (update.scale ? read_scalar(update.scale, update.scale_dtype) : 1.0);
    }
  }

  __device__ void prefetch(uint32_t row) const {
    if constexpr (kWrite == Write::kAdd) prefetch_to_l2(columns_ + row * row_stride_);
  }

  __device__ void fetch(uint32_t row, Old& old) const {
    if constexpr (kWrite == Write::kAdd) old.load(columns_ + row * row_stride_);
  }

  template <typename Reducer>
  __device__ void write(uint32_t row, Run<Reducer, kVector> run, const Old& old) const {
    if (kWrite == Write::kAdd && run.count == 0) return;
    if (divide_by_count_ && run.count > 1) run.divide_by_count();
    Vector<Out, kVector> result;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      Acc value = Reducer::result(run.values[k]);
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

}  // namespace gpuops::segments
