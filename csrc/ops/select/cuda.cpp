#include "kernels/select/launch.h"
#include "ops/common/gpu.h"
#include "ops/select/backend.h"

namespace gpuops::select {
namespace {

struct CudaBackend {
  static void topk(const TopK& problem, const TopKTensors& tensors) {
    const auto& [source, values, indices, dim] = tensors;
    const Gpu gpu(values);
    const TopKPlan plan = plan_topk(problem, gpu.limits());
    gpu.run(plan,
            [&](void* workspace, auto stream) { launch_topk(plan, problem, workspace, stream); });
    if (plan.strategy == Strategy::kRadix) {
      ops::sort_by_key_(values, indices, dim, problem.largest);
    } else if (plan.strategy == Strategy::kSort) {
      const auto [keys, positions] = ops::sort(source, dim, problem.largest, at::kInt);
      values.copy_(keys.narrow(dim, 0, problem.k));
      indices.copy_(positions.narrow(dim, 0, problem.k));
    }
  }

  static void nearest(const Nearest& problem, const at::Tensor& distances) {
    const Gpu gpu(distances);
    const NearestPlan plan = plan_nearest(problem, gpu.limits());
    gpu.run(plan, [&](void* workspace, auto stream) {
      launch_nearest(plan, problem, workspace, stream);
    });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::select
