// Every gradient of a broadcast from one read of the operands. A thread owns eight columns and
// walks a chunk of the rows. It stores a gradient's terms as they are, sums them along the row
// with its team, or sums them down its columns and joins those sums with other teams at the end.

#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/layouts.cuh"
#include "kernels/broadcast/quads.cuh"
#include "kernels/broadcast/stages.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/reduce/tree.cuh"

namespace gpuops::broadcast {
namespace {

template <typename T>
using Values = T[kGradientColumns];

// Where a thread stands in each operand. A plain sweep has no weight and shares nothing out, and
// its instance holds no registers for those.
template <bool kIsPlain>
class Cursor {
 public:
  __device__ explicit Cursor(const Sweep& sweep)
      : sweep_(sweep), column_step_(sweep.has_quads ? 1 : sweep.lanes) {
    int64_t index = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> (__ffs(sweep.lanes) - 1);
    const bool is_present = index < sweep.teams;
    row_team = index & (sweep.row_teams - 1);
    index >>= __ffs(sweep.row_teams) - 1;
    const int64_t tile = take_coordinate(index, sweep.column_tiles);
    const int64_t split = take_coordinate(index, sweep.splits);
    const int64_t column =
        tile * sweep.lanes * kGradientColumns + lane() * (sweep.has_quads ? kQuad : 1);
    const int left =
        is_present ? min(sweep.columns - column, int64_t{kWarpSize * kGradientColumns}) : 0;
#pragma unroll
    for (int quad = 0; quad < kGradientQuads; ++quad) {
      columns_[quad] = (left - quad * quad_step() + column_step_ - 1) >> (__ffs(column_step_) - 1);
    }
    for_each_slot([&](int slot) {
      offsets_[slot] = column * sweep.column_strides[slot];
      if (slot < kLhsGrad) return;
      const bool has_tiles = sweep.folds[slot - kLhsGrad] == Fold::kAlongRow;
      offsets_[slot] += (has_tiles ? tile : split) * sweep.partial_strides[slot - kLhsGrad];
    });
    move(sweep.batch, index, 1);

    row_ = (split * sweep.row_teams + row_team) * sweep.chunk;
    rows_left = is_present ? max(min(sweep.rows - row_, int64_t{sweep.chunk}), int64_t{0}) : 0;
    if (rows_left > 0) enter_run();
  }

  __device__ void advance() {
    if (--rows_left <= 0) return;
    ++row_;
    if (--run_left_ > 0) {
      for_each_slot([&](int slot) { offsets_[slot] += row_stride(slot); });
    } else {
      move(sweep_.row_layout, row_ - 1, -1);
      enter_run();
    }
  }

  __device__ int lane() const { return threadIdx.x & (sweep_.lanes - 1); }
  __device__ int64_t offset(int slot) const { return offsets_[slot]; }
  __device__ bool has_column(int i) const { return i % kQuad < columns_[i / kQuad]; }

  template <typename T>
  __device__ __forceinline__ Fetched<T, kGradientQuads> fetch(Slot slot) const {
    Fetched<T, kGradientQuads> fetched;
    const Operand& operand = sweep_.operands[slot];
    if (operand.data && rows_left > 0)
      fetched.fetch(operand, sweep_.access[slot], place(slot), count());
    return fetched;
  }

  template <typename T>
  __device__ __forceinline__ void prefetch(Slot slot, int rows_ahead) const {
    const Operand& operand = sweep_.operands[slot];
    if (rows_ahead >= run_left_ || rows_left <= 0 || row_stride(slot) == 0) return;
    const int element_bytes = is_short<T>(operand.dtype) ? sizeof(T) / 2 : sizeof(T);
#pragma unroll
    for (int quad = 0; quad < kGradientQuads; ++quad) {
      const int64_t at = place(slot)(quad, 0) + rows_ahead * row_stride(slot);
      if (columns_[quad] > 0)
        prefetch_to_l2(static_cast<const char*>(operand.data) + at * element_bytes);
    }
  }

  template <typename T>
  __device__ __forceinline__ void write(int slot, const Values<T>& values) const {
    write_quads(sweep_.operands[slot], sweep_.access[slot], place(slot), count(), values);
  }

  int row_team;
  int rows_left;

 private:
  __device__ static void for_each_slot(const auto& visit) {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      if (!kIsPlain || (slot != kWeight && slot != kResult && slot != kWeightGrad)) visit(slot);
    }
  }

  __device__ int quad_step() const { return sweep_.lanes * kQuad; }
  __device__ int64_t row_stride(int slot) const { return sweep_.row_layout.dims[0].strides[slot]; }
  __device__ auto count() const {
    return [this](int quad) { return columns_[quad]; };
  }
  __device__ auto place(int slot) const {
    return [this, slot](int quad, int i) {
      return offsets_[slot] + (quad * quad_step() + i * column_step_) * sweep_.column_strides[slot];
    };
  }

  __device__ __forceinline__ void move(const JointLayout& layout, int64_t index, int sign) {
    for_each_dim(layout, index, [&](int64_t coordinate, const auto& strides) {
      for_each_slot([&](int slot) { offsets_[slot] += sign * coordinate * strides[slot]; });
    });
  }

  // Within a run of the innermost row dim, the next row is one stride away.
  __device__ __forceinline__ void enter_run() {
    move(sweep_.row_layout, row_, 1);
    const int64_t run = sweep_.row_layout.dims[0].size;
    int64_t outer = row_;
    run_left_ = sweep_.row_layout.rank == 1
                    ? rows_left
                    : min(run - take_coordinate(outer, run), int64_t{rows_left});
  }

  const Sweep& sweep_;
  int column_step_;
  int columns_[kGradientQuads];
  int run_left_ = 0;
  int64_t row_;
  int64_t offsets_[kSlots];
};

// The terms of the gradients of lhs, rhs and weight, for one row.
template <bool kIsPlain, typename T, int kCount>
__device__ __forceinline__ void pull_back_row(const Sweep& sweep, const Cursor<kIsPlain>& cursor,
                                              Share share, T scale, Values<T> (&terms)[kCount]) {
  const auto convert = [&](Slot slot, const auto& fetched, Values<T>& values) {
    fetched.convert(sweep.operands[slot], sweep.access[slot], values);
  };
  const auto for_each_column = [](const auto& visit) {
#pragma unroll
    for (int i = 0; i < kGradientColumns; ++i) visit(i);
  };
  const auto fetched_grad = cursor.template fetch<T>(kGrad);
  const auto fetched_lhs = cursor.template fetch<T>(kLhs);
  const auto fetched_rhs = cursor.template fetch<T>(kRhs);
  for (const Slot slot : {kGrad, kLhs, kRhs})
    cursor.template prefetch<T>(slot, sweep.prefetch_rows);
  Values<T> grad;
  Values<T>& lhs = terms[kLhs];
  Values<T>& rhs = terms[kRhs];
  convert(kGrad, fetched_grad, grad);
  convert(kLhs, fetched_lhs, lhs);
  convert(kRhs, fetched_rhs, rhs);
  if (scale != 1) for_each_column([&](int i) { grad[i] *= scale; });

  if constexpr (!kIsPlain) {
    Values<T> weight;
    Values<T> result;
    const auto fetched_weight = cursor.template fetch<T>(kWeight);
    convert(kResult, cursor.template fetch<T>(kResult), result);
    convert(kWeight, fetched_weight, weight);
    if (!sweep.operands[kWeight].data) for_each_column([&](int i) { weight[i] = 1; });
    Values<T>& unweighted = terms[kWeight];
    for_each_column([&](int i) { unweighted[i] = lhs[i]; });
    apply_to(unweighted, rhs, sweep.op);
    dispatch_share(share, [&]<Share kShare>() {
      for_each_column([&](int i) {
        const T of_term = share_of<kShare>(grad[i], multiply(weight[i], unweighted[i]), result[i]);
        terms[kWeight][i] = of_term * unweighted[i];
        grad[i] = of_term * weight[i];
      });
    });
  }
  dispatch_op(sweep.op, [&]<Op kOp>() {
    for_each_column([&](int i) {
      const Gradients<T> both = pull_back_both<kOp>(grad[i], lhs[i], rhs[i]);
      lhs[i] = both.lhs;
      rhs[i] = both.rhs;
    });
  });
}

// Adds the column sums of adjacent teams up in a tree, leaving them in the first.
template <typename T>
__device__ void join_teams(const Sweep& sweep, int row_team, Values<T>& sums) {
  __shared__ T of_thread[kGradientColumns][kBlockThreads];
  for (int distance = 1; distance < sweep.row_teams; distance *= 2) {
    const int role = row_team & (2 * distance - 1);
    if (distance == 1) __syncthreads();  // the gradient before may still be reading
#pragma unroll
    for (int i = 0; i < kGradientColumns; ++i) {
      if (role == distance) of_thread[i][threadIdx.x] = sums[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kGradientColumns; ++i) {
      if (role == 0) sums[i] += of_thread[i][threadIdx.x + distance * sweep.lanes];
    }
  }
}

template <typename T, bool kIsPlain>
__global__ void __launch_bounds__(kBlockThreads, kIsPlain ? kGradientBlocksPerSm : 8 / sizeof(T))
    sweep_kernel(const __grid_constant__ Sweep sweep, Share share, T scale) {
  constexpr int kWanted = kIsPlain ? 2 : kGradients;
  Cursor<kIsPlain> cursor(sweep);
  wait_for_previous_kernel();
  for (int ahead = 1; ahead < sweep.prefetch_rows; ++ahead) {
    for (const Slot slot : {kGrad, kLhs, kRhs}) cursor.template prefetch<T>(slot, ahead);
  }

  Values<T> column_sums[kWanted] = {};
  // Teams with fewer rows go on too, since they shuffle with the rest of their warp.
#pragma unroll 1
  for (int row = 0; row < sweep.chunk; ++row, cursor.advance()) {
    Values<T> terms[kWanted];
    pull_back_row(sweep, cursor, share, scale, terms);
    const bool has_row = cursor.rows_left > 0;
#pragma unroll
    for (int which = 0; which < kWanted; ++which) {
      const int slot = kLhsGrad + which;
      const Fold fold = sweep.folds[which];
      if (fold == Fold::kAlongRow) {
        const T sum = reduce::reduce_lanes<Sum<T>>(
            reduce::subtree<Sum<T>, kGradientColumns>(
                kGradientColumns,
                [&](int i) { return cursor.has_column(i) ? terms[which][i] : 0; }),
            sweep.lanes);
        if (has_row && cursor.lane() == 0)
          write_one(sweep.operands[slot], cursor.offset(slot), sum);
      } else if (fold == Fold::kKeep && has_row) {
        cursor.write(slot, terms[which]);
      } else if (fold == Fold::kDownColumn && has_row) {
#pragma unroll
        for (int i = 0; i < kGradientColumns; ++i) column_sums[which][i] += terms[which][i];
      }
    }
  }

#pragma unroll
  for (int which = 0; which < kWanted; ++which) {
    if (sweep.folds[which] != Fold::kDownColumn) continue;
    join_teams(sweep, cursor.row_team, column_sums[which]);
    if (cursor.row_team == 0) cursor.write(kLhsGrad + which, column_sums[which]);
  }
}

}  // namespace

void run_pass(const Sweep& sweep, Dtype arithmetic, const Backward& backward, cudaStream_t stream) {
  const LaunchShape shape{.blocks = sweep.blocks, .threads = kBlockThreads, .start = Start::kEarly};
  if (arithmetic == Dtype::kFloat64) {
    return launch(sweep_kernel<double, false>, shape, stream, sweep, backward.share,
                  backward.scale);
  }
  const bool is_plain = backward.share == Share::kWhole && !sweep.operands[kWeight].data;
  launch(is_plain ? sweep_kernel<float, true> : sweep_kernel<float, false>, shape, stream, sweep,
         backward.share, backward.scale);
}

}  // namespace gpuops::broadcast
