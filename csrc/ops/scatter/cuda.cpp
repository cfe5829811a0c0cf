#include "kernels/scatter/launch.h"
#include "ops/scatter/backend.h"
#include "ops/segments/gpu.h"

namespace gpuops::scatter {
namespace {

struct CudaBackend {
  static void group(const Caller& /*caller*/, const at::Tensor& target, const Edges& edges) {
    const Gpu gpu(target);
    const segments::GroupsPlan plan = segments::plan_groups(
        edges.count, edges.targets.num_rows, gpu.limits(), segments::scratch_sizes(gpu));
    gpu.run(plan, [&](void* workspace, auto stream) {
      launch_groups(plan, edges.targets, edges.by_target, workspace, stream);
      if (edges.neighbours != nullptr) launch_neighbours(edges, stream);
    });
  }

  static void group_between(const at::Tensor& offsets, const Groups& groups) {
    const segments::GroupsPlan plan{.grouping = segments::Grouping::kPresorted};
    Gpu(offsets).run(plan, [&](void* /*workspace*/, auto stream) {
      launch_groups_between(index_view({offsets, 1}), groups, stream);
    });
  }

  // The kernels check each entry as they read it.
  static void check_given_groups(const Caller& /*caller*/, const Edges& /*edges*/) {}

  static void propagate(const Caller& /*caller*/, const at::Tensor& out, Propagation job) {
    const Gpu gpu(out);
    if (const std::optional<TableView> table = table_to_look_up(job, gpu.limits())) {
      segments::look_up(gpu, *table, job.edges.sources, job.out.data);
      return;
    }
    const bool is_zeroed = zeroes_first(job) && out.is_non_overlapping_and_dense();
    job.keeps_empty_rows |= is_zeroed;
    const segments::PiecesPlan plan = plan_propagation(job, gpu.limits());
    gpu.run(plan, [&](void* workspace, auto stream) {
      if (is_zeroed) launch_zeros(job.out.data, out.numel() * out.element_size(), stream);
      launch_propagation(plan, job, workspace, stream);
    });
  }

  static void softmax(const at::Tensor& out, const Propagation& job) {
    const Gpu gpu(out);
    const SoftmaxPlan plan = plan_softmax(job, gpu.limits());
    gpu.run(plan,
            [&](void* workspace, auto stream) { launch_softmax(plan, job, workspace, stream); });
  }

  static void dots(const at::Tensor& out, const EdgeDots& job) {
    const EdgeDotsPlan plan = plan_edge_dots(job);
    Gpu(out).run(plan,
                 [&](void* /*workspace*/, auto stream) { launch_edge_dots(plan, job, stream); });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::scatter
