// The usual sweep where rhs is the same all along each long row, so that its gradient is the row's
// sum. A team walks a stretch of one row, and joins its lanes' sums only once.

#include "kernels/broadcast/sweep.cuh"

namespace gpuops::broadcast {
namespace {

// A thread's place in an operand that is streamed, or that operand's one value for the row.
template <typename Element, int kVector>
class RowReader {
 public:
  // What the wanted gradients do not depend on has no data.
  __device__ RowReader(const Sweep& sweep, const SweepThread& thread, Slot slot) {
    const auto* data = static_cast<const Element*>(sweep.operands[slot].data);
    if (!data) return;
    data += thread.start_in(slot);
    if (sweep.column_strides[slot] != 0) {
      first_ = data;
    } else {
      splat_ = *data;
    }
  }

  __device__ float splat() const { return widen(splat_); }

  __device__ Packed<Element, kVector> fetch(int column, bool is_inside) const {
    Vector<Element, kVector> repeated;
#pragma unroll
    for (Element& element : repeated.elements) element = splat_;
    Packed<Element, kVector> packed;
    memcpy(&packed, &repeated, sizeof(packed));
    if (first_ && is_inside) packed.load(first_ + column);
    return packed;
  }

 private:
  const Element* first_ = nullptr;
  Element splat_ = {};
};

template <typename Element, int kVector>
struct Row {
  RowReader<Element, kVector> grad;
  RowReader<Element, kVector> lhs;
  Element* lhs_grad;  // null if it is not wanted
  float rhs;
  int columns;  // up to the end of the team's stretch
  int spacing;  // between the thread's vectors
};

// Returns the thread's part of the sum. `pull_back(grad, lhs, rhs)` gives both gradients' terms.
template <int kVector, typename Element>
__device__ __forceinline__ float walk(const Row<Element, kVector>& row, float scale,
                                      const auto& pull_back) {
  constexpr int kLoads = row_loads(kVector);
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < row.columns; first += kLoads * row.spacing) {
    Packed<Element, kVector> grads[kLoads];
    Packed<Element, kVector> lhs[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int column = first + i * row.spacing;
      grads[i] = row.grad.fetch(column, column < row.columns);
      lhs[i] = row.lhs.fetch(column, column < row.columns);
    }
    float of_step = 0;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int column = first + i * row.spacing;
      if (column >= row.columns) break;
      float grad[kVector];
      float terms[kVector];
      widen(grads[i], grad);
      widen(lhs[i], terms);
      Vector<Element, kVector> rounded;
#pragma unroll
      for (int k = 0; k < kVector; ++k) {
        const Gradients<float> both = pull_back(grad[k] * scale, terms[k], row.rhs);
        rounded[k] = narrow<Element>(both.lhs);
        terms[k] = both.rhs;
      }
      of_step += subtree<Sum<float>, kVector>(kVector, [&](int k) { return terms[k]; });
      if (!row.lhs_grad) continue;
      __builtin_assume(__isGlobal(row.lhs_grad));
      store(row.lhs_grad + column, rounded);
    }
    sum += of_step;
  }
  return sum;
}

// With `is_swapped`, the sweep has the call's operands the other way round.
template <typename Element, int kVector>
__global__ void __launch_bounds__(kBlockThreads, kRowSweepBlocksPerSm)
    row_sweep_kernel(const __grid_constant__ Sweep sweep, float scale, bool is_swapped) {
  const SweepThread thread(sweep, kVector);
  auto* lhs_grad = static_cast<Element*>(sweep.operands[kLhsGrad].data);
  wait_for_previous_kernel();
  const Row<Element, kVector> row{
      .grad = {sweep, thread, kGrad},
      .lhs = {sweep, thread, kLhs},
      .lhs_grad = lhs_grad ? lhs_grad + thread.start_in(kLhsGrad) : nullptr,
      .rhs = RowReader<Element, kVector>(sweep, thread, kRhs).splat(),
      .columns = thread.to_tile_end,
      .spacing = sweep.lanes * kVector};
  float sum;
  dispatch_op(sweep.op, [&]<Op kOp>() {
    if constexpr (kOp == Op::kSub || kOp == Op::kDiv) {
      if (is_swapped) {
        sum = walk(row, scale, [](float grad, float lhs, float rhs) {
          const Gradients<float> both = pull_back_both<kOp>(grad, rhs, lhs);
          return Gradients<float>{both.rhs, both.lhs};
        });
        return;
      }
    }
    sum = walk(row, scale, [](float grad, float lhs, float rhs) {
      return pull_back_both<kOp>(grad, lhs, rhs);
    });
  });
  thread.finish_row(kRhsGrad, thread.start_in(kRhsGrad), thread.rows > 0, sum);
}

void swap_operands(Sweep& sweep) {
  const auto swap_slots = [](auto& by_slot) {
    std::swap(by_slot[kLhs], by_slot[kRhs]);
    std::swap(by_slot[kLhsGrad], by_slot[kRhsGrad]);
  };
  swap_slots(sweep.operands);
  swap_slots(sweep.column_strides);
  swap_slots(sweep.row_layout.dims[0].strides);
  for (JointLayout::Extent& dim : sweep.batch.dims) swap_slots(dim.strides);
  std::swap(sweep.folds[kLhs], sweep.folds[kRhs]);
  std::swap(sweep.partial_strides[kLhs], sweep.partial_strides[kRhs]);
}

}  // namespace

void run_row_sweep(Sweep sweep, float scale, cudaStream_t stream) {
  const bool swaps = sweep.folds[kLhs] == Fold::kAlongRow;
  if (swaps) swap_operands(sweep);
  dispatch_known(sweep.plain_dtype, [&]<typename Element>() {
    if constexpr (!std::is_void_v<Element>) {
      constexpr int kWidest = kMaxVectorBytes / sizeof(Element);
      launch(sweep.row_vector == 1         ? row_sweep_kernel<Element, 1>
             : sweep.row_vector == kWidest ? row_sweep_kernel<Element, kWidest>
                                           : row_sweep_kernel<Element, kQuad>,
             {.blocks = sweep.blocks, .threads = kBlockThreads, .start = Start::kEarly}, stream,
             sweep, scale, swaps);
    }
  });
}

}  // namespace gpuops::broadcast
