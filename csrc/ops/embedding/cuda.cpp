#include "ops/embedding/backend.h"
#include "ops/segments/gpu.h"

namespace gpuops::embedding {
namespace {

struct CudaBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, const at::Tensor& out) {
    if (out.numel() > 0)
      segments::look_up(Gpu(weight), table_to_read(weight), ids, address_to_write(out));
  }

  static void sum_rows(const char* /*op*/, const at::Tensor& grad, const Job& job) {
    const Gpu gpu(grad);
    const segments::Plan plan =
        plan_segments(problem_of(job), gpu.limits(), segments::scratch_sizes(gpu));
    gpu.run(plan,
            [&](void* workspace, auto stream) { launch_row_sums(plan, job, workspace, stream); });
  }

  static uint32_t read(const uint32_t* number) { return Gpu::read(number); }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::embedding
