#include "kernels/scatter/plan.h"

#include <initializer_list>

#include "kernels/common/workspace_layout.h"
#include "kernels/scatter/tuning.h"

namespace gpuops::scatter {
namespace {

// The most columns that one aligned load can take of each tensor, within one head.
int vector_of(std::initializer_list<Slices> tensors, const Contest& contest, int64_t head_width) {
  int limit = Alignment(uintptr_t{0}, Dtype::kUInt8).stepping(head_width).elements();
  const auto narrow_to = [&](const Slices& slices) {
    if (slices.data == nullptr) return;
    const StridedLayout::Extent inner = slices.columns.dims[0];
    limit = std::min(limit, Alignment(slices.data, slices.dtype)
                                .along(inner.size, inner.stride)
                                .stepping(slices.columns, 1)
                                .stepping(slices.row_stride)
                                .elements());
  };
  std::ranges::for_each(tensors, narrow_to);
  narrow_to(contest.rivals);
  narrow_to(contest.extremes);
  return usable_vector(tensors.begin()->dtype, limit);
}

segments::PiecesProblem pieces_of(const Propagation& job, int vector, int state_bytes,
                                  const DeviceLimits& limits) {
  const Edges& edges = job.edges;
  const int element_bytes = size_of(job.x.dtype);
  const int64_t rows = edges.sources.num_rows;
  // Where rows lie closer than columns, each load brings other edges' values along.
  const bool rereads =
      edges.count >= kMinRereads * rows || job.x.row_stride < job.x.columns.dims[0].stride;
  return {.entries = edges.count,
          .rows_to_fill = job.keeps_empty_rows ? 0 : edges.targets.num_rows,
          .width = job.width,
          .vector = vector,
          .element_bytes = element_bytes,
          .state_bytes = state_bytes,
          .is_grouped = edges.by_target.offsets != nullptr,
          // Each half of the L2 keeps its own copy of what all SMs read.
          .rereads_more_than_cache =
              rereads && rows * job.width * element_bytes > limits.cache_bytes / 2};
}

}  // namespace

bool zeroes_first(const Propagation& job) {
  const Edges& edges = job.edges;
  const int64_t rows = edges.targets.num_rows;
  return !job.keeps_empty_rows && edges.by_target.offsets != nullptr && edges.count > 0 &&
         edges.count <= rows / 2 &&
         rows * job.width * size_of(job.out.dtype) >= kMinBytesZeroedFirst;
}

segments::PiecesPlan plan_propagation(const Propagation& job, const DeviceLimits& limits) {
  const int64_t head_width =
      std::min({job.width, job.weights.head_width, job.contest.weights.head_width});
  // These two are too rare to be worth more kernels.
  const bool is_rare = job.reduce == Reduce::kProduct || job.includes_out;
  const int vector = is_rare ? 1 : vector_of({job.x, job.out}, job.contest, head_width);
  return plan_pieces(pieces_of(job, vector, size_of(accumulator_of(job.x.dtype)), limits), limits);
}

SoftmaxPlan plan_softmax(const Propagation& job, const DeviceLimits& limits) {
  const int state_bytes = 2 * size_of(accumulator_of(job.x.dtype));
  const segments::PiecesPlan sums = plan_pieces(pieces_of(job, 1, state_bytes, limits), limits);
  WorkspaceLayout workspace;
  workspace.reserve(sums.workspace_bytes);
  return {.sums = sums,
          .sums_offset = workspace.reserve(job.edges.targets.num_rows * job.width * state_bytes),
          .blocks = ceil_div(job.edges.count * job.width, kBlockThreads),
          .workspace_bytes = workspace.bytes()};
}

PlanSummary summarize(const SoftmaxPlan& plan) {
  PlanSummary summary = segments::summarize(plan.sums);
  summary.name = "softmax";
  summary.grid.push_back(plan.blocks);
  return summary;
}

EdgeDotsPlan plan_edge_dots(const EdgeDots& job) {
  const int vector = vector_of({job.x, job.y}, job.contest,
                               std::min(job.head_width, job.contest.weights.head_width));
  const int most =
      at_most(kMaxDotLanes * kMaxVectorBytes / (vector * size_of(job.x.dtype)), kWarpSize);
  const int lanes = at_most(power_of_two_above(job.head_width / vector), most);
  return {vector, lanes, ceil_div(job.edges.count, int64_t{kBlockThreads / lanes} * kDotsPerTeam)};
}

PlanSummary summarize(const EdgeDotsPlan& plan) {
  return {"edge_dots",
          "teams",
          {plan.blocks_per_head},
          {{"vector", plan.vector}, {"lanes", plan.lanes}}};
}

}  // namespace gpuops::scatter
