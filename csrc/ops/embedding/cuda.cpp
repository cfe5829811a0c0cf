#include <c10/cuda/CUDAFunctions.h>

#include "kernels/segments/launch.h"
#include "ops/common/cuda_call.h"
#include "ops/embedding/backend.h"
#include "ops/embedding/bag_backend.h"
#include "ops/embedding/bag_work.h"

namespace gpuops::embedding {
namespace {

struct CudaBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out) {
    if (out.numel() == 0) return;
    const CudaCall call(weight);
    const TableView table = read_only_view(weight);
    const LookupPlan plan = plan_lookup(table, ids.count, call.limits());
    launch_lookup(plan, table, ids, out.mutable_data_ptr(), call.stream());
  }

  static void accumulate(const char* /*op*/, const at::Tensor& table, const Job& args) {
    const CudaCall call(table);
    const Plan plan = plan_segments(problem_of(args), call.limits(), kCubScratch);
    const at::DataPtr workspace = call.workspace(plan.workspace_bytes);
    launch_accumulate(plan, args, workspace.get(), call.stream());
  }

  static SparseRows sum_hit_rows(const char* /*op*/, const at::Tensor& grad, Job args) {
    if (args.ids.count == 0 || args.table.width == 0) return allocate_hit_rows(0, grad, args);
    const CudaCall call(grad);
    const Plan plan = plan_segments(problem_of(args), call.limits(), kCubScratch);
    const at::DataPtr workspace = call.workspace(plan.workspace_bytes);
    const SortedRows sorted = launch_count_rows(plan, args, workspace.get(), call.stream());
    uint32_t count = 0;
    c10::cuda::memcpy_and_sync(&count, sorted.count, sizeof(count), cudaMemcpyDeviceToHost,
                               call.stream());
    SparseRows hit = allocate_hit_rows(count, grad, args);
    if (count == 0) return hit;
    launch_sum_counted_rows(plan, args, sorted.entries, hit.rows.mutable_data_ptr<int64_t>(),
                            workspace.get(), call.stream());
    return hit;
  }

  static void pool(const char* /*op*/, const at::Tensor& weight, const PoolArgs& args) {
    if (args.bags.count == 0 || args.table.width == 0) return;
    const CudaCall call(weight);
    const PoolPlan plan = plan_pool(args);
    const at::DataPtr workspace = call.workspace(plan.workspace_bytes);
    launch_pool(plan, args, workspace.get(), call.stream());
  }

  static void dots(const at::Tensor& out, const BagDotsArgs& args) {
    if (args.ids.count == 0 || args.bags.count == 0 || args.table.width == 0) {
      out.zero_();
      return;
    }
    const CudaCall call(out);
    const BagDotsPlan plan = plan_bag_dots(args);
    const at::DataPtr workspace = call.workspace(plan.workspace_bytes);
    launch_bag_dots(plan, args, workspace.get(), call.stream());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) {
  Operators<CudaBackend>::register_in(m);
  BagOperators<BagWork<CudaBackend>>::register_in(m);
}

}  // namespace gpuops::embedding
