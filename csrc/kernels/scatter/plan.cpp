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

// Whether the rows of x go through the L2 a tile of columns at a time.
bool is_sliced(const Propagation& job, const DeviceLimits& limits) {
  const Slices& x = job.x;
  const int64_t rows = job.edges.sources.num_rows;
  const int64_t row_bytes = job.width * size_of(x.dtype);
  // Each half of the L2 keeps its own copy of what all SMs read.
  if (x.row_stride == 0 || rows * row_bytes <= limits.cache_bytes / 2) return false;
  // Where rows lie closer than columns, each load brings other edges' values along.
  if (x.row_stride < x.columns.dims[0].stride) return true;
  // A gather writes as much as it reads. Slices that cut through the result's cache lines take up
  // to twice the time.
  const bool has_whole_slices =
      row_bytes > segments::kLoneSliceBytes && row_bytes % segments::kLoneSliceBytes == 0;
  return job.edges.count >= kMinRereads * rows && (job.is_grouped() || has_whole_slices);
}

segments::PiecesProblem pieces_of(const Propagation& job, int vector, int state_bytes,
                                  const DeviceLimits& limits) {
  return {.entries = job.edges.count,
          .rows_to_fill = job.keeps_empty_rows ? 0 : job.edges.targets.num_rows,
          .width = job.width,
          .vector = vector,
          .element_bytes = size_of(job.x.dtype),
          .state_bytes = state_bytes,
          .is_grouped = job.is_grouped(),
          .is_sliced = is_sliced(job, limits)};
}

}  // namespace

std::optional<TableView> table_to_look_up(const Propagation& job, const DeviceLimits& limits) {
  const Slices& x = job.x;
  if (!job.only_copies || !is_floating(x.dtype) || x.columns.rank > 1 || is_sliced(job, limits))
    return std::nullopt;
  return TableView{.data = x.data,
                   .dtype = x.dtype,
                   .num_rows = job.edges.sources.num_rows,
                   .width = job.width,
                   .row_stride = x.row_stride,
                   .column_stride = x.columns.dims[0].stride};
}

bool zeroes_first(const Propagation& job) {
  const Edges& edges = job.edges;
  const int64_t rows = edges.targets.num_rows;
  return !job.keeps_empty_rows && job.is_grouped() && edges.count > 0 && edges.count <= rows / 2 &&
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
