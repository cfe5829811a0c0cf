// The usual sweep, at a third of the general one's instructions. It knows its dtype, takes two
// rows at a time, and has no branch around a load: what a thread lacks, it reads elsewhere.

#include "kernels/broadcast/sweep.cuh"

namespace gpuops::broadcast {
namespace {

constexpr int kRows = 2;
constexpr int kValues = kRows * kGradientColumns;

// A thread's columns of one operand in two rows, as they were loaded.
template <typename Element, int kVector>
class RowPair {
  static constexpr int kVectors = kGradientColumns / kVector;

 public:
  __device__ __forceinline__ RowPair(const Element* first, int64_t to_second, bool is_splat,
                                     const int (&distances)[kVectors]) {
    __builtin_assume(__isGlobal(first));
    const Element* rows[kRows] = {first, first + to_second};
    if (is_splat) {
#pragma unroll
      for (int row = 0; row < kRows; ++row) splats_[row] = *rows[row];
    } else {
#pragma unroll
      for (int i = 0; i < kRows * kVectors; ++i)
        vectors_[i].load(rows[i / kVectors] + distances[i % kVectors]);
    }
  }

  __device__ __forceinline__ void widen_to(bool is_splat, float (&values)[kValues]) const {
    if (is_splat) {
#pragma unroll
      for (int i = 0; i < kValues; ++i) values[i] = widen(splats_[i / kGradientColumns]);
    } else {
#pragma unroll
      for (int i = 0; i < kRows * kVectors; ++i) widen(vectors_[i], values + i * kVector);
    }
  }

 private:
  Packed<Element, kVector> vectors_[kRows * kVectors] = {};
  Element splats_[kRows] = {};
};

template <typename Element, int kVector>
__global__ void __launch_bounds__(kBlockThreads, kGradientBlocksPerSm)
    plain_sweep_kernel(const __grid_constant__ Sweep sweep, float scale) {
  constexpr int kVectors = kGradientColumns / kVector;
  SweepThread thread(sweep);
  int distances[kVectors];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    const int column = i * kVector;
    distances[i] = column < thread.columns ? thread.distance(column / kQuad, column % kQuad) : 0;
  }
  const auto is_splat = [&](Slot slot) { return sweep.column_strides[slot] == 0; };
  const Element* next[] = {
      static_cast<const Element*>(sweep.operands[kLhs].data) + thread.start_in(kLhs),
      static_cast<const Element*>(sweep.operands[kRhs].data) + thread.start_in(kRhs),
      static_cast<const Element*>(sweep.operands[kGrad].data) + thread.start_in(kGrad)};
  int64_t targets[] = {thread.start_in(kLhsGrad), thread.start_in(kRhsGrad)};
  wait_for_previous_kernel();

  Values<float> column_sums[2] = {};
#pragma unroll 1
  for (int row = 0; row < sweep.chunk; row += kRows) {
    const int left = thread.rows - row;
    const auto fetch = [&](Slot slot, const Element*& first) {
      const RowPair<Element, kVector> pair(first, left > 1 ? thread.row_stride(slot) : 0,
                                           is_splat(slot), distances);
      if (left <= kRows) return pair;
      first += kRows * thread.row_stride(slot);
      if (!is_splat(slot) && thread.row_stride(slot) != 0) {
#pragma unroll
        for (int i = 0; i < kRows * kGradientQuads; ++i) {
          const int64_t to_row =
              i >= kGradientQuads && left > kRows + 1 ? thread.row_stride(slot) : 0;
          prefetch_to_l2(first + to_row + distances[i % kGradientQuads * kQuad / kVector]);
        }
      }
      return pair;
    };
    const auto lhs = fetch(kLhs, next[0]);
    const auto rhs = fetch(kRhs, next[1]);
    const auto grads = fetch(kGrad, next[2]);
    float grad[kValues];
    float terms[2][kValues];
    lhs.widen_to(is_splat(kLhs), terms[kLhs]);
    rhs.widen_to(is_splat(kRhs), terms[kRhs]);
    grads.widen_to(is_splat(kGrad), grad);
    if (scale != 1) {
#pragma unroll
      for (float& value : grad) value *= scale;
    }
    pull_back_all(sweep.op, grad, terms[kLhs], terms[kRhs]);

#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const int slot = kLhsGrad + which;
      const auto for_each_row = [&](const auto& visit) {
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          visit(targets[which] + i * thread.row_stride(slot), i < left,
                terms[which] + i * kGradientColumns);
        }
      };
      if (sweep.folds[which] == Fold::kKeep) {
        for_each_row([&](int64_t offset, bool has_row, const float* values) {
          Element* first = static_cast<Element*>(sweep.operands[slot].data) + offset;
          __builtin_assume(__isGlobal(first));
#pragma unroll
          for (int i = 0; i < kVectors; ++i) {
            Vector<Element, kVector> rounded;
#pragma unroll
            for (int k = 0; k < kVector; ++k) rounded[k] = narrow<Element>(values[i * kVector + k]);
            if (has_row && i * kVector < thread.columns) store(first + distances[i], rounded);
          }
        });
      } else if (sweep.folds[which] == Fold::kDownColumn) {
        for_each_row([&](int64_t, bool has_row, const float* values) {
#pragma unroll
          for (int i = 0; i < kGradientColumns; ++i) {
            if (has_row) column_sums[which][i] += values[i];
          }
        });
      } else if (sweep.folds[which] == Fold::kAlongRow) {
        for_each_row([&](int64_t offset, bool has_row, const float* values) {
          thread.fold_along_row(slot, offset, has_row, values);
        });
      }
      targets[which] += kRows * thread.row_stride(slot);
    }
  }

#pragma unroll
  for (int which = 0; which < 2; ++which) {
    if (sweep.folds[which] != Fold::kDownColumn) continue;
    thread.offsets[kLhsGrad + which] = targets[which];  // the same, and already in registers
    thread.finish_columns(kLhsGrad + which, column_sums[which]);
  }
}

}  // namespace

void run_plain_sweep(Sweep sweep, float scale, cudaStream_t stream) {
  // An operand that no wanted gradient depends on has no strides, so any one element will do.
  for (const Slot slot : {kLhs, kRhs}) {
    if (!sweep.operands[slot].data) sweep.operands[slot] = sweep.operands[kGrad];
  }
  dispatch_known(sweep.plain_dtype, [&]<typename Element>() {
    if constexpr (!std::is_void_v<Element>) {
      launch(sweep.has_quads ? plain_sweep_kernel<Element, kQuad> : plain_sweep_kernel<Element, 1>,
             {.blocks = sweep.blocks, .threads = kBlockThreads, .start = Start::kEarly}, stream,
             sweep, scale);
    }
  });
}

}  // namespace gpuops::broadcast
