#include "kernels/embedding/launch.h"
#include "ops/common/cuda_call.h"
#include "ops/embedding/backend.h"

namespace gpuops::embedding {
namespace {

struct CudaBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out) {
    if (out.numel() == 0) return;
    const CudaCall call(weight);
    const TableView table = table_view(weight, const_cast<void*>(weight.const_data_ptr()));
    const LookupPlan plan = plan_lookup(table, ids.count, call.limits());
    launch_lookup(plan, table, ids, out.mutable_data_ptr(), call.stream());
  }

  static void accumulate(const char* /*op*/, const at::Tensor& table, const AccumulateArgs& args) {
    const CudaCall call(table);
    const AccumulatePlan plan = plan_accumulate(problem_of(args), call.limits());
    const at::DataPtr workspace = call.workspace(plan.workspace_bytes);
    launch_accumulate(plan, args, workspace.get(), call.stream());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::embedding
