// The sweep for any operands: mixed dtypes and strides, a weight, and gradients that are shared
// out.

#include "kernels/broadcast/sweep.cuh"

namespace gpuops::broadcast {
namespace {

// The terms of the gradients of lhs, rhs and weight, for the thread's row.
template <typename T>
__device__ __forceinline__ void pull_back_row(const Sweep& sweep, const SweepThread& thread,
                                              Share share, T scale,
                                              Values<T> (&terms)[kGradients]) {
  const auto fetch = [&](Slot slot) {
    Fetched<T, kGradientQuads> fetched;
    const Operand& operand = sweep.operands[slot];
    if (operand.data)
      fetched.fetch(operand, sweep.access[slot], thread.place(slot), thread.count());
    return fetched;
  };
  const Fetched<T, kGradientQuads> fetched[] = {fetch(kLhs), fetch(kRhs), fetch(kWeight),
                                                fetch(kGrad), fetch(kResult)};
  const auto convert = [&](Slot slot, Values<T>& values) {
    fetched[slot].convert(sweep.operands[slot], sweep.access[slot], values);
  };
  Values<T> grad;
  convert(kGrad, grad);
  convert(kLhs, terms[kLhs]);
  convert(kRhs, terms[kRhs]);
#pragma unroll
  for (T& value : grad) value *= scale;

  const bool has_weight = sweep.operands[kWeight].data != nullptr;
  Values<T>& unweighted = terms[kWeight];
#pragma unroll
  for (int i = 0; i < kGradientColumns; ++i) unweighted[i] = terms[kLhs][i];
  if (has_weight || share != Share::kWhole) {
    Values<T> weights;
    Values<T> result;
    convert(kWeight, weights);
    convert(kResult, result);
    apply_to(unweighted, terms[kRhs], sweep.op);
    dispatch_share(share, [&]<Share kShare>() {
#pragma unroll
      for (int i = 0; i < kGradientColumns; ++i) {
        const T weight = has_weight ? weights[i] : 1;
        const T of_term = share_of<kShare>(grad[i], multiply(weight, unweighted[i]), result[i]);
        terms[kWeight][i] = unless_left_out<kShare>(of_term, of_term * unweighted[i]);
        grad[i] = unless_left_out<kShare>(of_term, of_term * weight);
      }
    });
  }
  pull_back_all(sweep.op, grad, terms[kLhs], terms[kRhs]);
  if (share == Share::kWhole) return;
#pragma unroll
  for (int i = 0; i < kGradientColumns; ++i) {
    if (grad[i] == 0) terms[kLhs][i] = terms[kRhs][i] = 0;
  }
}

template <typename T>
__global__ void __launch_bounds__(kBlockThreads, sizeof(T) == 4 ? 2 : 1)
    sweep_kernel(const __grid_constant__ Sweep sweep, Share share, T scale) {
  SweepThread thread(sweep);
  thread.move(sweep.row_layout, thread.first_row, 1);
  const int64_t run = sweep.row_layout.dims[0].size;
  int64_t runs_before = thread.first_row;
  // With one dim of rows this is never used up.
  int64_t run_left = run - take_coordinate(runs_before, run);
  wait_for_previous_kernel();

  Values<T> column_sums[kGradients] = {};
#pragma unroll 1
  for (int row = 0; row < sweep.chunk; ++row) {
    Values<T> terms[kGradients];
    pull_back_row(sweep, thread, share, scale, terms);
    const bool has_row = row < thread.rows;
#pragma unroll
    for (int which = 0; which < kGradients; ++which) {
      const int slot = kLhsGrad + which;
      const Fold fold = sweep.folds[which];
      if (fold == Fold::kAlongRow) {
        thread.fold_along_row(slot, thread.offsets[slot], has_row, terms[which]);
      } else if (fold == Fold::kKeep && has_row) {
        write_quads(sweep.operands[slot], sweep.access[slot], thread.place(slot), thread.count(),
                    terms[which]);
      } else if (fold == Fold::kDownColumn && has_row) {
#pragma unroll
        for (int i = 0; i < kGradientColumns; ++i) column_sums[which][i] += terms[which][i];
      }
    }

    if (row + 1 >= thread.rows) continue;
    // Within a run of the innermost row dim, the next row is one stride away.
    if (--run_left > 0) {
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) thread.offsets[slot] += thread.row_stride(slot);
    } else {
      thread.move(sweep.row_layout, thread.first_row + row, -1);
      thread.move(sweep.row_layout, thread.first_row + row + 1, 1);
      run_left = run;
    }
  }

#pragma unroll
  for (int which = 0; which < kGradients; ++which) {
    if (sweep.folds[which] == Fold::kDownColumn)
      thread.finish_columns(kLhsGrad + which, column_sums[which]);
  }
}

}  // namespace

void run_pass(const Sweep& sweep, Dtype arithmetic, const Backward& backward, cudaStream_t stream) {
  const LaunchShape shape{.blocks = sweep.blocks, .threads = kBlockThreads, .start = Start::kEarly};
  if (sweep.plain_dtype) {
    (sweep.row_vector > 0 ? run_row_sweep : run_plain_sweep)(sweep, backward.scale, stream);
  } else if (arithmetic == Dtype::kFloat64) {
    launch(sweep_kernel<double>, shape, stream, sweep, backward.share, backward.scale);
  } else {
    launch(sweep_kernel<float>, shape, stream, sweep, backward.share, backward.scale);
  }
}

}  // namespace gpuops::broadcast
