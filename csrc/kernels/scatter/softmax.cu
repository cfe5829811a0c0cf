// One pass finds each group's maximum and its sum of exponentials, and a second divides by them.

#include "kernels/common/workspace_layout.h"
#include "kernels/scatter/launch.h"
#include "kernels/scatter/sources.cuh"
#include "kernels/scatter/tuning.h"
#include "kernels/segments/pieces.cuh"

namespace gpuops::scatter {
namespace {

template <typename Acc>
class SumsWriter {
 public:
  __device__ SumsWriter(const Propagation& job, int64_t column) : sums_(job.out, column) {}

  __device__ void write(uint32_t row, const Vector<ScaledSum<Acc>, 1>& state,
                        uint32_t /*count*/) const {
    *sums_.in_row(row) = state[0];
  }
  __device__ void write_empty(uint32_t /*row*/) const {}

 private:
  Columns<ScaledSum<Acc>> sums_;
};

// A thread owns an element, in the order of the result's memory.
template <typename T>
__global__ void __launch_bounds__(kBlockThreads)
    normalise_kernel(const __grid_constant__ Propagation job,
                     const ScaledSum<Accumulator<T>>* sums) {
  using Acc = Accumulator<T>;
  wait_for_previous_kernel();
  const int64_t at = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (at >= job.edges.count * job.width) return;
  const int64_t inner = job.out.row_stride;
  const int64_t line = divide(at, inner);
  const int64_t outer = divide<int64_t>(line, job.edges.count);
  const uint32_t edge = line - outer * job.edges.count;
  const int64_t column = outer * inner + (at - line * inner);

  const Acc score = widen(*Columns<T>(job.x, column).in_row(edge));
  const int64_t target = job.edges.targets.values[edge];
  GPUOPS_DEVICE_ASSERT(job.edges.targets.in_table(target), "index must be in [0, size)");
  const ScaledSum<Acc> group = sums[target * job.width + column];
  // As in PyTorch, one +inf makes its whole group NaN.
  const Acc sum = group.sum + (group.max - group.max);
  const Acc share = group.max == lowest<Acc>() ? 0 : exp(score - group.max) / sum;
  static_cast<T*>(job.out.data)[at] = narrow<T>(share);
}

}  // namespace

void launch_softmax(const SoftmaxPlan& plan, const Propagation& job, void* workspace,
                    cudaStream_t stream) {
  dispatch_floating(job.x.dtype, [&]<typename T>() {
    using Acc = Accumulator<T>;
    auto* sums = buffer_at<ScaledSum<Acc>>(workspace, plan.sums_offset);
    Propagation to_sums = job;
    to_sums.out = Slices{sums, accumulator_of(job.x.dtype), job.width, StridedLayout::linear(1)};
    segments::launch_pieces<Messages<T, 1>, LogSumExp<Acc>, SumsWriter<Acc>, SumsWriter<Acc>>(
        plan.sums, list_of(job), to_sums, workspace, stream);
    launch(normalise_kernel<T>, {plan.blocks, kBlockThreads, 0, Start::kEarly}, stream, job, sums);
  });
}

}  // namespace gpuops::scatter
