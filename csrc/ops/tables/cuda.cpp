#include "kernels/tables/launch.h"
#include "ops/segments/gpu.h"
#include "ops/tables/backend.h"

namespace gpuops::tables {
namespace {

struct CudaBackend {
  static void update(const at::Tensor& grad, const Step& step) {
    const Gpu gpu(grad);
    const UpdatePlan plan = plan_update(step, gpu.limits(), segments::scratch_sizes(gpu));
    gpu.run(plan,
            [&](void* workspace, auto stream) { launch_update(plan, step, workspace, stream); });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { m.impl(Update::name, TORCH_FN(update<CudaBackend>)); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { m.impl(Update::name, TORCH_FN(update<CudaBackend>)); }

}  // namespace gpuops::tables
