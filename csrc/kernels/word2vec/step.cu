// A warp owns a range of examples and takes them in order, as a thread of the original does. Each
// lane owns some columns of every row. Updates are atomic additions, so concurrent examples may
// read a row a little stale, but lose none of each other's steps.

#include "kernels/common/device_assert.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/word2vec/launch.h"
#include "kernels/word2vec/tuning.h"

namespace gpuops::word2vec {
namespace {

#if __CUDA_ARCH__ >= 900
constexpr bool kHasVectorAtomics = true;
#else
constexpr bool kHasVectorAtomics = false;
#endif

template <int kVector>
class Example {
  using Cells = Vector<float, kVector>;

 public:
  // `shared` has room for three rows.
  __device__ Example(const Problem& args, float* shared)
      : args_(args),
        lane_(threadIdx.x),
        vectors_(args.w_in.width / kVector),
        hidden_(reinterpret_cast<Cells*>(shared)),
        error_(hidden_ + vectors_),
        target_(error_ + vectors_) {}

  // Returns the loss. An example without inputs is skipped.
  __device__ float train(uint32_t example, float lr) {
    const Range inputs = range_of(args_.inputs, example);
    const Range targets = range_of(args_.targets, example);
    if (inputs.begin == inputs.end) return 0;

    for_each_vector([&](int v) { hidden_[v] = error_[v] = {}; });
    const float share = 1.0F / (inputs.end - inputs.begin);
    for_each_row(args_.inputs, inputs, args_.w_in, [&](float* row, uint32_t) {
      for_each_vector([&](int v) { add_scaled(hidden_[v], share, load(args_.w_in, row, v)); });
    });

    float loss = 0;
    for_each_row(args_.targets, targets, args_.w_out, [&](float* row, uint32_t position) {
      const float label = args_.labels[position];
      const float score = load_and_score(row);
      const float decayed = expf(-fabsf(score));
      const float step = lr * (label - (score >= 0 ? 1 : decayed) / (1 + decayed));
      for_each_vector([&](int v) {
        if (args_.update_out) add_to(args_.w_out, row, v, step, hidden_[v]);
        add_scaled(error_[v], step, target_[v]);
      });
      loss += fmaxf(score, 0) - label * score + log1pf(decayed);
    });

    for_each_row(args_.inputs, inputs, args_.w_in, [&](float* row, uint32_t) {
      for_each_vector([&](int v) { add_to(args_.w_in, row, v, 1, error_[v]); });
    });
    return loss;
  }

 private:
  struct Range {
    uint32_t begin;
    uint32_t end;
  };

  __device__ static Range range_of(const IdLists& lists, uint32_t example) {
    const int64_t begin = lists.offsets[example];
    const int64_t end = lists.offsets[example + 1];
    GPUOPS_DEVICE_ASSERT(0 <= begin && begin <= end && end <= lists.size,
                         "word2vec's offsets must never decrease, and stay within their ids");
    return {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
  }

  // The lanes read a warp's worth of ids at once, and then visit their rows one after another.
  template <typename Visit>
  __device__ __forceinline__ void for_each_row(const IdLists& lists, Range range,
                                               const TableView& table, const Visit& visit) const {
    for (uint32_t first = range.begin; first < range.end; first += kWarpSize) {
      const int count = min(range.end - first, kWarpSize);
      const int64_t id = lists.ids[first + min(lane_, count - 1)];
      GPUOPS_DEVICE_ASSERT(0 <= id && id < table.num_rows,
                           "an id of word2vec is outside its table");
      for (int i = 0; i < count; ++i) {
        const uint32_t row = __shfl_sync(~0U, static_cast<uint32_t>(id), i);
        visit(static_cast<float*>(table.data) + row * table.row_stride, first + i);
      }
    }
  }

  __device__ __forceinline__ void for_each_vector(const auto& visit) const {
    for (int v = lane_; v < vectors_; v += kWarpSize) visit(v);
  }

  __device__ float load_and_score(const float* row) {
    float score = 0;
    for_each_vector([&](int v) {
      const Cells cells = target_[v] = load(args_.w_out, row, v);
#pragma unroll
      for (int k = 0; k < kVector; ++k) score = fmaf(cells[k], hidden_[v][k], score);
    });
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2)
      score += __shfl_xor_sync(~0U, score, distance);
    return score;
  }

  __device__ static void add_scaled(Cells& sum, float scale, const Cells& cells) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) sum[k] = fmaf(scale, cells[k], sum[k]);
  }

  // From L2, where the other warps' updates land.
  __device__ static Cells load(const TableView& table, const float* row, int v) {
    using Unit = Word<sizeof(Cells)>;
    return Packed<float, kVector>{
        {__ldcg(reinterpret_cast<const Unit*>(row + v * kVector * table.column_stride))}}
        .unpack();
  }

  __device__ static void add_to(const TableView& table, float* row, int v, float scale,
                                const Cells& cells) {
    float* address = row + v * kVector * table.column_stride;
    __builtin_assume(__isGlobal(address));
    if constexpr (kVector == 4 && kHasVectorAtomics) {
      atomicAdd(
          reinterpret_cast<float4*>(address),
          make_float4(scale * cells[0], scale * cells[1], scale * cells[2], scale * cells[3]));
    } else {
#pragma unroll
      for (int k = 0; k < kVector; ++k) atomicAdd(address + k, scale * cells[k]);
    }
  }

  const Problem& args_;
  int lane_;
  int vectors_;
  Cells* hidden_;
  Cells* error_;
  Cells* target_;
};

template <int kVector>
__global__ void __launch_bounds__(kMaxWarps* kWarpSize, kMaxExamplesInFlightPerSm / kMaxWarps)
    word2vec_kernel(const __grid_constant__ Problem args, uint32_t examples_per_warp) {
  extern __shared__ float4 shared_rows[];
  Example<kVector> example(
      args, reinterpret_cast<float*>(shared_rows) + 3 * args.w_in.width * threadIdx.y);
  const int64_t first = (int64_t{blockIdx.x} * blockDim.y + threadIdx.y) * examples_per_warp;
  const int64_t end = min(first + examples_per_warp, int64_t{args.examples});
  const float lr = *args.lr;
  double loss = 0;
  for (int64_t i = first; i < end; ++i) loss += example.train(i, lr);
  if (threadIdx.x == 0 && first < end) atomicAdd(args.loss, loss);
}

}  // namespace

void launch_word2vec(const Plan& plan, const Problem& args, cudaStream_t stream) {
  launch(
      plan.vector == 1 ? word2vec_kernel<1> : word2vec_kernel<4>,
      {plan.blocks, dim3(kWarpSize, plan.warps_per_block), static_cast<size_t>(plan.shared_bytes)},
      stream, args, plan.examples_per_warp);
}

}  // namespace gpuops::word2vec
