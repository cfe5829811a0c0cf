#include "kernels/word2vec/launch.h"
#include "ops/common/gpu.h"
#include "ops/word2vec/backend.h"

namespace gpuops::word2vec {
namespace {

struct CudaBackend {
  static void train(const at::Tensor& w_in, const Problem& problem) {
    if (problem.examples == 0) return;
    const Gpu gpu(w_in);
    const Plan plan = plan_word2vec(problem, gpu.limits());
    gpu.run(plan,
            [&](void* /*workspace*/, auto stream) { launch_word2vec(plan, problem, stream); });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::word2vec
