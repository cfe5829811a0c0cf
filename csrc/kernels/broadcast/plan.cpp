#include "kernels/broadcast/plan.h"

#include <algorithm>
#include <utility>

#include "kernels/broadcast/tuning.h"

namespace gpuops::broadcast {
namespace {

class ReducePlanner {
 public:
  ReducePlanner(const Problem& problem, const Reduction& reduction, const DeviceLimits& limits)
      : problem_(problem), limits_(limits), kept_(dims_of(problem)) {
    // The terms keep the tensors' order, which is what fixes a result's bits.
    reduced_ = merged(take_if(kept_, [](const Dim& dim) { return dim.strides[kOut] == 0; }));
    kept_ = merged(sorted_by(kOut, kept_));
    plan_ = {.arithmetic = problem.arithmetic,
             .reduction = reduction,
             .out = problem.operands[kOut],
             .length = elements(reduced_),
             .common_dtype = common_dtype(problem, {kLhs, kRhs, kWeight})};
  }

  ReducePlan plan() {
    if (!try_tiles()) plan_streams();
    return plan_;
  }

 private:
  bool try_tiles() {
    if (!can_tile(problem_) || reduced_.size() != 1) return false;
    Product product{.depth = reduced_[0], .batch = kept_};
    const auto take_without = [&](Slot slot) {
      return take_best(product.batch,
                       [&](const Dim& dim) { return dim.strides[slot] == 0 ? dim.size : 0; });
    };
    product.rows = take_without(kRhs);
    product.columns = take_without(kLhs);
    // Lanes lie along the columns, which should be adjacent in `out` unless the rows are few.
    const bool rows_are_closer = product.rows.strides[kOut] < product.columns.strides[kOut];
    const bool has_few = std::min(product.rows.size, product.columns.size) <= kMaxNarrowColumns;
    const bool swaps = has_few ? product.rows.size < product.columns.size : rows_are_closer;
    if (swaps) std::swap(product.rows, product.columns);
    if (!is_worth_tiling(product)) return false;

    const Reducer reducer = plan_.reduction.reducer;
    const bool only_sums =
        (reducer == Reducer::kSum || reducer == Reducer::kMean) && !plan_.reduction.adds_to_out;
    const TileGrid grid =
        only_sums && is_shallow(product)
            ? plan_shallow_grid(product)
            : plan_tile_grid(product, state_bytes() > size_of(Dtype::kFloat32), limits_);
    kept_ = {product.columns, product.rows};
    kept_.insert(kept_.end(), product.batch.begin(), product.batch.end());
    plan_second_stage(grid.splits);
    product = {kept_[1], kept_[0], product.depth, {kept_.begin() + 2, kept_.end()}};
    plan_.first_stage =
        tiles_of(problem_, product, grid, swaps ? kRhs : kLhs, swaps ? kLhs : kRhs, kOut);
    return true;
  }

  void plan_streams() {
    const auto fit = [&](const Dim& dim) { return coalescing(problem_, dim); };
    const auto best_kept = std::ranges::max_element(kept_, {}, fit);
    // A lane of the rows kernel has room for many terms, which so few would waste.
    const bool is_rows =
        kept_.empty() || (plan_.length > kQuadsInFlight && fit(reduced_[0]) >= fit(*best_kept));
    if (!is_rows) std::rotate(kept_.begin(), best_kept, best_kept + 1);

    Streams streams{
        .op = problem_.op, .is_rows = is_rows, .outputs = elements(kept_), .length = plan_.length};
    streams.lanes =
        is_rows ? at_most(power_of_two_above(ceil_div(plan_.length, kRowRun)), kWarpSize) : 1;
    const int64_t threads =
        is_rows ? streams.outputs * streams.lanes : ceil_div(streams.outputs, kQuad);
    const int64_t step = is_rows ? streams.lanes * kRowRun : kColumnRun;
    const int64_t wanted_splits =
        std::min(int64_t{limits_.sm_count} * kStreamThreadsPerSm / threads,
                 workspace_budget(problem_) / (streams.outputs * state_bytes()));
    const bool fills_gpu =
        threads * ceil_div(plan_.length, 2 * step) >= int64_t{limits_.sm_count} * kBlockThreads;
    streams.chunk =
        std::clamp(power_of_two_above(ceil_div(plan_.length, std::max<int64_t>(wanted_splits, 1))),
                   fills_gpu ? 2 * step : step, step << kStackLevels);
    streams.splits = ceil_div(plan_.length, streams.chunk);
    streams.blocks = ceil_div(threads * streams.splits, kBlockThreads);

    plan_second_stage(streams.splits);
    streams.lhs = source_of(kLhs, is_rows);
    streams.rhs = source_of(kRhs, is_rows);
    streams.weight = source_of(kWeight, is_rows);
    streams.out = index_map(kept_, kOut);
    plan_.first_stage = streams;
  }

  // With splits, the strides of kOut then lead to each output's first partial.
  void plan_second_stage(int64_t splits) {
    if (splits == 1) return;
    plan_.results = strided_layout(kept_, kOut);
    plan_.merge = plan_merge(elements(kept_), splits, state_bytes());
    int64_t partials = splits;
    for (Dim& dim : kept_) dim.strides[kOut] = std::exchange(partials, partials * dim.size);
    plan_.workspace_bytes = partials * state_bytes();
  }

  [[nodiscard]] Source source_of(Slot slot, bool is_rows) const {
    const Operand& operand = problem_.operands[slot];
    return {operand,
            is_rows ? access_of(operand, slot, reduced_, kept_)
                    : access_of(operand, slot, kept_, reduced_),
            index_map(kept_, slot), index_map(reduced_, slot)};
  }

  [[nodiscard]] int64_t state_bytes() const {
    const Reducer reducer = plan_.reduction.reducer;
    const bool counts_ties =
        plan_.reduction.total_shares != nullptr && reducer != Reducer::kLogSumExp;
    const bool has_integer =
        counts_ties || reducer == Reducer::kArgMax || reducer == Reducer::kArgMin;
    if (has_integer) return 2 * sizeof(int64_t);
    return int64_t{size_of(problem_.arithmetic)} * (reducer == Reducer::kLogSumExp ? 2 : 1);
  }

  const Problem& problem_;
  DeviceLimits limits_;
  Dims kept_;
  Dims reduced_;
  ReducePlan plan_{};
};

}  // namespace

MapPlan plan_map(const Problem& problem, bool adds_to_out) {
  const Dims dims = sorted_by(kOut, dims_of(problem));
  const auto walk = [&](Slot slot) {
    const Operand& operand = problem.operands[slot];
    return Walk{operand, access_of(operand, slot, dims, {}), index_map(dims, slot)};
  };
  MapPlan plan{problem.op,     problem.arithmetic, adds_to_out, std::nullopt,
               elements(dims), walk(kLhs),         walk(kRhs),  walk(kOut)};
  if (!adds_to_out && plan.size <= INT32_MAX && plan.size >= kQuad &&
      plan.out.access >= Access::kQuads && plan.out.map.rank == 1) {
    plan.plain_dtype = common_dtype(problem, {kLhs, kRhs, kOut});
  }
  return plan;
}

ReducePlan plan_reduce(const Problem& problem, const Reduction& reduction,
                       const DeviceLimits& limits) {
  return ReducePlanner(problem, reduction, limits).plan();
}

PlanSummary summarize(const MapPlan& plan) {
  return {"broadcast", plan.plain_dtype ? "plain_map" : "map", {}, {{"elements", plan.size}}};
}

PlanSummary summarize(const ReducePlan& plan) {
  PlanSummary summary{"broadcast_reduce"};
  if (const auto* streams = std::get_if<Streams>(&plan.first_stage)) {
    summary = {summary.name, "streams", {streams->blocks}, {{"splits", streams->splits}}};
  } else {
    const TileGrid& grid = std::get<Tiles>(plan.first_stage).grid;
    const char* strategy = grid.shape == TileShape::kShallow ? "shallow" : "tiles";
    summary = {summary.name, strategy, {grid.blocks}, {{"splits", grid.splits}}};
  }
  if (plan.merge.outputs > 0) summary.grid.push_back(plan.merge.grid.blocks);
  return summary;
}

}  // namespace gpuops::broadcast
