#include "kernels/reduce/plan.h"

#include <algorithm>
#include <stdexcept>

#include "kernels/common/integer_math.h"
#include "kernels/reduce/dims.h"
#include "kernels/reduce/grid_plan.h"
#include "kernels/reduce/tuning.h"

namespace gpuops::reduce {
namespace {

class Planner {
 public:
  Planner(const Problem& problem, const DeviceLimits& limits)
      : problem_(problem),
        dims_(problem),
        limits_(limits),
        element_bytes_(size_of(problem.dtype)) {}

  Plan plan() {
    const int64_t outputs = dims_.kept.elements();
    plan_.count = dims_.reduced.elements();
    if (outputs == 0) return plan_;
    const auto kept = dims_.kept.layout(kIn);
    const auto reduced = dims_.reduced.layout(kIn);
    const auto results = dims_.kept.layout(kOut);
    if (!kept || !reduced || !results)
      throw std::runtime_error("gpuops: a reduction has too many dims that do not merge");
    plan_.shape = {outputs, plan_.count, *kept, *reduced};
    plan_.results = *results;
    for (const Dim& dim : problem_.dims) plan_.input_extent += (dim.size - 1) * dim.strides[kIn];
    plan_.merge.outputs = outputs;

    plan_first_stage();
    plan_second_stage();
    return plan_;
  }

 private:
  void plan_first_stage() {
    const Shape& shape = plan_.shape;
    const auto [run, run_stride] = shape.reduced.dims[0];
    const int64_t run_bytes = run * element_bytes_;
    const int64_t output_stride = shape.kept.dims[0].stride;
    const bool has_runs = shape.reduced.rank > 1 && run_stride == 1;

    if (shape.length <= kMaxElementwiseLength) return plan_elementwise(plan_);
    if (shape.reduced.rank == 1 && run_stride == 1) {
      const bool is_packed = shape.kept.rank == 1 && output_stride == run;
      // Rows of whole pieces would all begin on the same bank of shared memory.
      const bool is_short = run_bytes < kMaxShortRowBytes && run_bytes != kPieceBytes;
      return is_packed && is_short ? plan_short_rows(plan_, limits_) : plan_rows(plan_, problem_);
    }
    if (has_runs && dims_.may_reorder) {
      if (run_bytes < kPieceBytes && try_folding_runs()) return;
      if (run_bytes >= kSectorBytes) return plan_outer_and_inner(plan_, problem_);
    }
    // Neither kernel can read whole words now, unless the outputs are adjacent.
    const bool outputs_are_closer =
        output_stride > 0 && (output_stride < run_stride || run_bytes < kSectorBytes);
    const bool outputs_share_sectors =
        output_stride == 1 ||
        (output_stride * element_bytes_ < kSectorBytes && shape.outputs >= kWarpSize);
    if (outputs_are_closer && (outputs_share_sectors || shape.outputs >= kMinColumnOutputs)) {
      return plan_columns(plan_, problem_, limits_);
    }
    if (run_stride > 1 && try_folding_outer_dims()) return;
    const bool has_pieces = run_stride == 1 && (run_bytes % kPieceBytes == 0 ||
                                                run_bytes >= kMinRowsRunLength * element_bytes_);
    // A gathering block has 32-bit indices and offsets, and takes no more than it holds at once.
    const bool is_huge =
        shape.length > INT32_MAX || shape.reduced.offset_of(shape.length - 1) > UINT32_MAX;
    if (has_pieces || problem_.splits > 0 || is_huge) return plan_rows(plan_, problem_);
    plan_gathered(plan_);
  }

  // Short contiguous runs, as in the channel sums of small images: sum the images first.
  bool try_folding_runs() {
    const StridedLayout& reduced = plan_.shape.reduced;
    StridedLayout outer;
    for (int dim = 1; dim < reduced.rank; ++dim)
      outer.add_outer(reduced.dims[dim].size, reduced.dims[dim].stride);
    return try_folding(outer, plan_.count / reduced.dims[0].size, {reduced.dims, 1});
  }

  // An outer reduced dim is the contiguous one, as in the sum of a transposed matrix. Aligned
  // power-of-two parts of the inner dim are subtrees, so reducing them first keeps the order.
  bool try_folding_outer_dims() {
    StridedLayout rest = plan_.shape.reduced;
    const std::span<StridedLayout::Extent> dims(rest.dims, rest.rank);
    if (std::ranges::none_of(dims, [](const auto& dim) { return dim.stride == 1; })) return false;
    const auto [size, stride] = dims[0];
    const int64_t length = size & -size;
    dims[0] = {size / length, stride * length};
    return try_folding({.dims = {{length, stride}}}, length, dims);
  }

  // Lets the first stage reduce `reduced` only, and keep the `folded` dims for the second.
  bool try_folding(const StridedLayout& reduced, int64_t length,
                   std::span<const StridedLayout::Extent> folded) {
    const int64_t partials = plan_.count / length;
    const int64_t outputs = plan_.shape.outputs * partials;
    if (problem_.splits > 0 || length < kMinFoldLength || partials > kMaxFoldedPartials ||
        outputs * length <= kMaxUnfoldedElements ||
        outputs * state_bytes(plan_) > workspace_budget(plan_) || gives_indices(problem_.op)) {
      return false;
    }

    // Here a dim's stride for kOut leads to its partials, which lie in the order of the dims.
    DimList kept;
    int64_t place = 1;
    const auto keep = [&](int64_t size, int64_t stride) {
      kept.add_outer({size, {stride, place}});
      place *= size;
    };
    for (const auto& dim : folded) keep(dim.size, dim.stride);
    for (const Dim& dim : dims_.kept.dims()) keep(dim.size, dim.strides[kIn]);
    kept.sort_by_memory();
    const auto in_layout = kept.layout(kIn);
    const auto places = kept.layout(kOut);
    if (!in_layout || !places) return false;

    plan_.shape = {outputs, length, *in_layout, reduced};
    plan_.merge.places = *places;
    plan_columns(plan_, problem_, limits_);
    plan_.strategy = Strategy::kFoldedColumns;
    return true;
  }

  void plan_second_stage() {
    const int64_t outputs = plan_.merge.outputs;
    const int64_t partials = plan_.shape.outputs / outputs * plan_.splits;
    plan_.stages = partials > 1 ? 2 : 1;
    plan_.merge.partials = partials;
    if (plan_.stages == 1) return;
    StridedLayout places =
        plan_.strategy == Strategy::kFoldedColumns ? plan_.merge.places : StridedLayout::linear(1);
    for (StridedLayout::Extent& dim : places.dims) dim.stride *= plan_.splits;
    plan_.merge = plan_merge(outputs, partials, state_bytes(plan_));
    plan_.merge.places = places;
    plan_.workspace_bytes = outputs * partials * state_bytes(plan_);
    if (partials > kMaxSplits) plan_third_stage();
  }

  void plan_third_stage() {
    const MergePlan whole = plan_.merge;
    const int64_t groups = ceil_div(whole.partials, kMergeGroup);
    plan_.stages = 3;
    plan_.group_merge = plan_merge(whole.outputs * groups, kMergeGroup, state_bytes(plan_));
    plan_.group_merge.groups = groups;
    plan_.group_merge.partials = whole.partials;
    plan_.merge = plan_merge(whole.outputs, groups, state_bytes(plan_));
    plan_.merge.places = whole.places;
    plan_.groups_offset = plan_.workspace_bytes;
    plan_.workspace_bytes += whole.outputs * groups * state_bytes(plan_);
  }

  const Problem& problem_;
  const SplitDims dims_;
  DeviceLimits limits_;
  int element_bytes_;
  Plan plan_{.op = problem_.op, .dtype = problem_.dtype};
};

}  // namespace

PlanSummary summarize(const Plan& plan) {
  constexpr std::array kNames = {"empty",           "elementwise", "short_rows", "rows",
                                 "outer_and_inner", "gathered",    "columns",    "folded_columns"};
  std::vector<int64_t> grid = {plan.grid.blocks, plan.merge.grid.blocks};
  if (plan.stages == 3) grid.insert(grid.begin() + 1, plan.group_merge.grid.blocks);
  grid.resize(plan.stages);
  return {"reduce",
          kNames.at(static_cast<size_t>(plan.strategy)),
          grid,
          {{"splits", plan.splits}, {"staged_words", plan.columns.staged_words}}};
}

bool can_plan(const Problem& problem) {
  if (problem.dims.size() <= StridedLayout::kMaxRank) return true;
  const SplitDims dims(problem);
  return dims.kept.layout(kIn) && dims.kept.layout(kOut) && dims.reduced.layout(kIn);
}

Plan plan_reduce(const Problem& problem, const DeviceLimits& limits) {
  return Planner(problem, limits).plan();
}

}  // namespace gpuops::reduce
