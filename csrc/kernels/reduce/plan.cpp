#include "kernels/reduce/plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <stdexcept>

#include "kernels/common/integer_math.h"
#include "kernels/reduce/axes.h"
#include "kernels/reduce/tuning.h"

namespace gpuops::reduce {
namespace {

int64_t knob(const char* name, int64_t value) { const char* s = getenv(name); return s ? atoll(s) : value; }
#define K(name) knob(#name, name)
constexpr int kRowsWarpsPerSm = 160;
constexpr int kMaxRowsSteps = 8;
constexpr int kUnsplitOutputsPerSm = 4;
constexpr int kUnsplitSteps = 2;
constexpr int kShortRowsThreadsPerSm = 2048;
constexpr int kColumnsThreadsPerSm = 1024;
constexpr int kMaxColumnsBatches = 32;
constexpr int kUnsplitColumnBytes = 128;
constexpr int kSplitColumnBytes = 256;
constexpr int kMinPaddedRunBytes = 32;
constexpr int kMinFoldLength = 16;
constexpr int kMaxFoldRunBytes = 128;
constexpr int kMinColumnOutputs = 1024;
constexpr int kMaxFoldedPartials = 1 << 16;

constexpr int kBlockWarps = kBlockThreads / kWarpSize;
constexpr int64_t kMaxLeaves = int64_t{1} << kMaxLeafBits;

int64_t power_of_two_above(int64_t value) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(value)); }

// The largest power of two that is at most `value`, but within [1, limit].
int64_t power_of_two_below(int64_t value, int64_t limit) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, limit)));
}

int64_t partial_bytes(Op op, Dtype dtype) {
  if (op == Op::kArgMax || op == Op::kArgMin) return 2 * sizeof(int64_t);
  return int64_t{size_of(accumulator_of(dtype))} * (op == Op::kLogSumExp ? 2 : 1);
}

class Planner {
 public:
  Planner(const Problem& problem, const DeviceLimits& limits)
      : problem_(problem), axes_(problem), sm_count_(limits.sm_count), element_bytes_(size_of(problem.dtype)) {}

  Plan plan() {
    const int64_t outputs = axes_.kept.elements();
    plan_.count = axes_.reduced.elements();
    if (outputs == 0) return plan_;
    const auto kept = axes_.kept.layout(&Dim::in_stride);
    const auto reduced = axes_.reduced.layout(&Dim::in_stride);
    const auto results = axes_.kept.layout(&Dim::out_stride);
    if (!kept || !reduced || !results) throw std::runtime_error("gpuops: too many strided dims to reduce in place");
    plan_.shape = {outputs, plan_.count, *kept, *reduced};
    plan_.results = *results;
    plan_.merge.outputs = outputs;

    plan_first_stage();
    plan_merge();
    return plan_;
  }

 private:
  void plan_first_stage() {
    const Shape& shape = plan_.shape;
    const auto [run, run_stride] = shape.reduced.dims[0];
    const int64_t run_bytes = run * element_bytes_;
    const int64_t output_stride = shape.kept.dims[0].stride;
    const bool has_runs = shape.reduced.rank > 1 && run_stride == 1;

    if (shape.length <= kMaxElementwiseLength) return plan_elementwise();
    if (shape.reduced.rank == 1 && run_stride == 1) {
      const bool is_packed = shape.kept.rank == 1 && output_stride == run;
      return is_packed && run_bytes < kPieceBytes ? plan_short_rows() : plan_rows();
    }
    if (has_runs && axes_.may_reorder) {
      if (run_bytes < K(kMaxFoldRunBytes) && try_folding_runs()) return;
      if (run_bytes >= kMinPaddedRunBytes) return plan_outer_and_inner();
    }
    // Neither kernel can read whole words now, unless the outputs are adjacent.
    const bool outputs_are_closer = output_stride > 0 && (output_stride < run_stride || run_bytes < kMinPaddedRunBytes);
    if (outputs_are_closer && (output_stride == 1 || shape.outputs >= kMinColumnOutputs)) {
      return plan_columns(Strategy::kColumns);
    }
    if (run_stride > 1 && try_folding_outer_dims()) return;
    plan_rows();
  }

  void plan_elementwise() {
    plan_.strategy = Strategy::kElementwise;
    plan_.grid = {ceil_div(plan_.shape.outputs, kBlockThreads * elementwise_outputs(element_bytes_)), kBlockThreads};
  }

  void plan_short_rows() {
    const Shape& shape = plan_.shape;
    const int64_t fit = kPieceBytes / (shape.length * element_bytes_);
    plan_.strategy = Strategy::kShortRows;
    plan_.rows.steps = std::clamp<int64_t>(shape.outputs / (sm_count_ * K(kShortRowsThreadsPerSm)), 1, fit);
    plan_.grid = {ceil_div(shape.outputs, plan_.rows.steps * kBlockThreads), kBlockThreads};
  }

  void plan_rows() {
    plan_.strategy = Strategy::kRows;
    share_out_pieces(ceil_div(plan_.shape.length * element_bytes_, kPieceBytes));
  }

  void plan_outer_and_inner() {
    const int64_t run = plan_.shape.reduced.dims[0].size;
    plan_.strategy = Strategy::kOuterAndInner;
    plan_.rows.pieces_per_run = ceil_div(run * element_bytes_, kPieceBytes);
    share_out_pieces(plan_.shape.length / run * plan_.rows.pieces_per_run);
  }

  void share_out_pieces(int64_t pieces) {
    const int64_t outputs = plan_.shape.outputs;
    const int64_t all_steps = ceil_div(pieces, kWarpSize);  // if one warp took a whole output
    const int64_t block_steps = ceil_div(all_steps, kBlockWarps);
    int64_t steps = 1;
    if (problem_.splits > 0) {
      steps = power_of_two_above(ceil_div(block_steps, problem_.splits));
    } else {
      steps = power_of_two_below(outputs * all_steps / (sm_count_ * K(kRowsWarpsPerSm)), K(kMaxRowsSteps));
      if (block_steps <= K(kUnsplitSteps) || outputs >= sm_count_ * K(kUnsplitOutputsPerSm)) {
        steps = std::max(steps, power_of_two_above(block_steps));
      }
    }
    steps = std::min({steps, power_of_two_above(all_steps), kMaxLeaves});

    const int64_t warps = ceil_div(all_steps, steps);
    const int64_t threads = power_of_two_above(std::min({pieces, warps * kWarpSize, int64_t{kBlockThreads}}));
    plan_.rows.pieces = pieces;
    plan_.rows.steps = steps;
    plan_.rows.threads_per_output = static_cast<int>(threads);
    plan_.splits = ceil_div(warps, kBlockWarps);
    plan_.grid = {ceil_div(outputs * plan_.splits * threads, kBlockThreads), kBlockThreads};
  }

  void plan_columns(Strategy strategy) {
    const Shape& shape = plan_.shape;
    const int vector = column_vector();
    const int64_t vectors = shape.outputs / vector;
    const int64_t batches = ceil_div(shape.length, columns_batch(vector));
    const auto teams_beside = [&](int64_t row_bytes) {
      const int64_t lanes = std::min(vectors, row_bytes / (vector * element_bytes_));
      return power_of_two_below(kBlockThreads / lanes, kBlockThreads);
    };
    const int64_t most_teams = teams_beside(K(kUnsplitColumnBytes));
    const int64_t split_teams = teams_beside(K(kSplitColumnBytes));
    const int64_t most_splits = problem_.splits > 0 ? problem_.splits
                                                    : workspace_budget() / (shape.outputs * partial_bytes(problem_.op, problem_.dtype));

    int64_t chunk = problem_.splits > 1 ? 1 : power_of_two_below(vectors * batches / (sm_count_ * K(kColumnsThreadsPerSm)), K(kMaxColumnsBatches));
    const auto chunks = [&] { return ceil_div(batches, chunk); };
    while (chunk < kMaxLeaves && chunks() > most_teams && ceil_div(chunks(), split_teams) > most_splits) chunk *= 2;

    const int64_t teams = chunks() <= most_teams ? chunks() : split_teams;
    const int64_t most_lanes = kBlockThreads / power_of_two_above(teams);
    const int64_t lanes = std::min(vectors, most_lanes);
    plan_.strategy = strategy;
    plan_.columns = {.vector = vector,
                     .lanes = static_cast<int>(lanes),
                     .teams = static_cast<int>(teams),
                     .chunk = chunk * columns_batch(vector),
                     .column_tiles = ceil_div(vectors, lanes)};
    plan_.splits = ceil_div(chunks(), teams);
    plan_.grid = {plan_.columns.column_tiles * plan_.splits, static_cast<int>(lanes * teams)};
  }

  [[nodiscard]] int column_vector() const {
    const Shape& shape = plan_.shape;
    const int vector = columns_vector(element_bytes_, is_floating(problem_.dtype), problem_.op == Op::kLogSumExp);
    auto counts = static_cast<int64_t>(problem_.address / element_bytes_) | shape.kept.dims[0].size;
    for (int dim = 1; dim < shape.kept.rank; ++dim) counts |= shape.kept.dims[dim].stride;
    for (int dim = 0; dim < shape.reduced.rank; ++dim) counts |= shape.reduced.dims[dim].stride;
    return shape.kept.dims[0].stride == 1 && counts % vector == 0 ? vector : 1;
  }

  // Short contiguous runs, as in the channel sums of small images: sum the images first.
  bool try_folding_runs() {
    const StridedLayout& reduced = plan_.shape.reduced;
    StridedLayout outer;
    for (int dim = 1; dim < reduced.rank; ++dim) outer.add_outer(reduced.dims[dim].size, reduced.dims[dim].stride);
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
  bool try_folding(const StridedLayout& reduced, int64_t length, std::span<const StridedLayout::Extent> folded) {
    const int64_t partials = plan_.count / length;
    const int64_t outputs = plan_.shape.outputs * partials;
    if (problem_.splits > 0 || length < kMinFoldLength || partials > kMaxFoldedPartials ||
        outputs * partial_bytes(problem_.op, problem_.dtype) > workspace_budget() ||
        problem_.op == Op::kArgMax || problem_.op == Op::kArgMin) {
      return false;
    }

    // Here a dim's out_stride leads to its partials, which lie in the order of the dims.
    Axes kept;
    int64_t place = 1;
    const auto keep = [&](int64_t size, int64_t stride) {
      kept.add_outer({size, stride, place, false});
      place *= size;
    };
    for (const auto& dim : folded) keep(dim.size, dim.stride);
    for (const Dim& dim : axes_.kept.dims()) keep(dim.size, dim.in_stride);
    kept.sort_by_memory();
    const auto in_layout = kept.layout(&Dim::in_stride);
    const auto places = kept.layout(&Dim::out_stride);
    if (!in_layout || !places) return false;

    plan_.shape = {outputs, length, *in_layout, reduced};
    plan_.merge.places = *places;
    plan_columns(Strategy::kFoldedColumns);
    return true;
  }

  void plan_merge() {
    MergePlan& merge = plan_.merge;
    merge.partials = plan_.shape.outputs / merge.outputs * plan_.splits;
    plan_.stages = merge.partials > 1 ? 2 : 1;
    if (plan_.stages == 1) return;
    if (plan_.strategy != Strategy::kFoldedColumns) merge.places = StridedLayout::linear(1);
    for (StridedLayout::Extent& dim : merge.places.dims) dim.stride *= plan_.splits;

    const int64_t threads = std::min<int64_t>(power_of_two_above(ceil_div(merge.partials, kMergeBatch)), K(kMaxMergeThreads));
    merge.threads_per_output = static_cast<int>(threads);
    merge.chunk = power_of_two_above(ceil_div(merge.partials, threads));
    merge.grid.threads = std::max(merge.threads_per_output, kBlockThreads);
    merge.grid.blocks = ceil_div(merge.outputs * threads, merge.grid.threads);
    plan_.workspace_bytes = merge.outputs * merge.partials * partial_bytes(problem_.op, problem_.dtype);
  }

  // Just under the promised 1% of the input plus 4 MB.
  [[nodiscard]] int64_t workspace_budget() const {
    return plan_.merge.outputs * plan_.count / 128 * element_bytes_ + 3'900'000;
  }

  const Problem& problem_;
  const SplitAxes axes_;
  int64_t sm_count_;
  int element_bytes_;
  Plan plan_{.op = problem_.op, .dtype = problem_.dtype};
};

}  // namespace

std::string_view name_of(Strategy strategy) {
  switch (strategy) {
    case Strategy::kEmpty:
      return "empty";
    case Strategy::kElementwise:
      return "elementwise";
    case Strategy::kShortRows:
      return "short_rows";
    case Strategy::kRows:
      return "rows";
    case Strategy::kOuterAndInner:
      return "outer_and_inner";
    case Strategy::kColumns:
      return "columns";
    case Strategy::kFoldedColumns:
      return "folded_columns";
  }
  return {};
}

bool can_plan(const Problem& problem) {
  if (problem.dims.size() <= StridedLayout::kMaxRank) return true;
  const SplitAxes axes(problem);
  return axes.kept.layout(&Dim::in_stride) && axes.kept.layout(&Dim::out_stride) &&
         axes.reduced.layout(&Dim::in_stride);
}

Plan plan_reduce(const Problem& problem, const DeviceLimits& limits) {
  return Planner(problem, limits).plan();
}

}  // namespace gpuops::reduce
