#include "kernels/broadcast/gradient_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/broadcast/tuning.h"
#include "kernels/common/workspace_layout.h"

namespace gpuops::broadcast {
namespace {

using Slots = std::vector<Slot>;

// With fewer rows a thread, finding its place would be most of its work.
constexpr int kFewestRows = kMinGradientChunk / 2;

bool sums_over(Slot gradient, const Dim& dim) { return dim.size > 1 && dim.strides[gradient] == 0; }

void drop(Problem& problem, Slot slot) {
  problem.operands[slot] = {.dtype = problem.arithmetic};
  for (Dim& dim : problem.dims) dim.strides[slot] = 0;
}

Problem with_only(const Slots& gradients, Problem problem) {
  for (const Slot slot : {kLhsGrad, kRhsGrad, kWeightGrad}) {
    if (std::ranges::count(gradients, slot) == 0) drop(problem, slot);
  }
  return problem;
}

// Without the operands that the wanted gradients do not depend on.
Problem pruned(Problem problem, const Backward& backward) {
  const auto wants = [&](Slot slot) { return problem.operands[slot].data != nullptr; };
  if (backward.share != Share::kWhole) return problem;
  drop(problem, kResult);
  if (wants(kWeightGrad)) return problem;
  const Op op = problem.op;
  const bool is_linear = op == Op::kAdd || op == Op::kSub;
  if (is_linear || ((op == Op::kMul || op == Op::kDiv) && !wants(kRhsGrad))) drop(problem, kLhs);
  if (is_linear || (op == Op::kMul && !wants(kLhsGrad))) drop(problem, kRhs);
  return problem;
}

// Collects the second stages of a pass.
class Finisher {
 public:
  Finisher(const Problem& problem, const DeviceLimits& limits)
      : arithmetic_(problem.arithmetic), limits_(limits) {}

  // `dims` are those that the pass leaves of a gradient. If it must still be summed over any of
  // them, their strides are changed to those of dense partials.
  void finish(Slot slot, const std::vector<Dim*>& dims) {
    if (std::ranges::none_of(dims, [&](const Dim* dim) { return sums_over(slot, *dim); })) return;
    std::vector<reduce::Dim> left;
    int64_t partials = 1;
    for (Dim* dim : dims) {
      left.insert(left.begin(), {dim->size, {partials, dim->strides[slot]}, sums_over(slot, *dim)});
      dim->strides[slot] = std::exchange(partials, partials * dim->size);
    }
    const reduce::Plan plan = reduce::plan_reduce({left, reduce::Op::kSum, arithmetic_}, limits_);
    finishes_.push_back({slot, workspace_.reserve(partials * size_of(arithmetic_)),
                         workspace_.reserve(plan.workspace_bytes), plan});
  }

  [[nodiscard]] Pass pass_of(const auto& kernel) const {
    return {kernel, finishes_, workspace_.bytes()};
  }

 private:
  Dtype arithmetic_;
  DeviceLimits limits_;
  WorkspaceLayout workspace_;
  std::vector<Finish> finishes_;
};

void append(std::vector<Dim*>& pointers, Dims& dims) {
  for (Dim& dim : dims) pointers.push_back(&dim);
}

std::optional<Pass> plan_tiles(const Problem& problem, Slot gradient, const DeviceLimits& limits) {
  const Slot own = gradient == kLhsGrad ? kLhs : kRhs;
  const Slot other = gradient == kLhsGrad ? kRhs : kLhs;
  Product product{.batch = merged(dims_of(problem))};
  const auto take_longest = [&](const auto& fits) {
    return take_best(product.batch,
                     [&](const Dim& dim) { return fits(dim.strides) ? dim.size : 0; });
  };
  product.depth = take_longest([&](const auto& strides) { return strides[gradient] == 0; });
  product.columns = take_longest([&](const auto& strides) {
    return strides[gradient] != 0 && strides[other] != 0 && strides[kGrad] == 0 &&
           strides[kResult] == 0;
  });
  product.rows = take_longest(
      [&](const auto& strides) { return strides[gradient] != 0 && strides[other] == 0; });
  if (!can_tile(problem) || !is_worth_tiling(product)) return std::nullopt;

  const TileGrid grid = plan_tile_grid(product, /*has_paired_state=*/false, limits);
  Dim splits{.size = grid.splits};
  std::vector<Dim*> left{&product.columns, &product.rows};
  append(left, product.batch);
  left.push_back(&splits);
  Finisher finisher(problem, limits);
  finisher.finish(gradient, left);
  return finisher.pass_of(
      GradientTiles{.tiles = tiles_of(problem, product, grid, kGrad, other, gradient),
                    .out = problem.operands[gradient],
                    .split_stride = splits.strides[gradient],
                    .result = panel_of(problem, kResult, product.rows, product.depth),
                    .own = panel_of(problem, own, product.rows, product.columns)});
}

// The lanes that cover the columns with the fewest to spare.
int lanes_for(int64_t columns) {
  const int64_t needed = ceil_div(columns, kGradientColumns);
  int best = at_most(power_of_two_above(needed), kWarpSize);
  for (int lanes = best / 2; lanes >= kMinGradientLanes; lanes /= 2) {
    // Fewer lanes must save an eighth for their partials, or a quarter if there were none.
    const int eighths = needed <= best ? 6 : 7;
    if (8 * round_up(needed, lanes) <= eighths * round_up(needed, best)) best = lanes;
  }
  return best;
}

class SweepPlanner {
 public:
  // `column_score` picks the dim along which the lanes lie.
  SweepPlanner(const Problem& problem, Slots gradients, const DeviceLimits& limits,
               const auto& column_score)
      : problem_(problem),
        gradients_(std::move(gradients)),
        limits_(limits),
        batch_(merged(sorted_by(largest_operand(problem), dims_of(problem)))),
        columns_(take_best(batch_, column_score)) {
    const Dims along{columns_};
    for (int slot = 0; slot < kSlots; ++slot) {
      widest_accesses_[slot] =
          access_of(problem_.operands[slot], static_cast<Slot>(slot), along, batch_);
    }
  }

  Pass plan() {
    choose_folds();
    sweep_.columns = columns_.size;
    sweep_.rows = elements(rows_);
    sweep_.has_quads =
        columns_.size % kQuad == 0 && access(largest_operand(problem_)) != Access::kGather;
    sweep_.plain_dtype = plain_dtype();
    sweep_.row_vector = row_vector();
    if (sweep_.row_vector > 0) {
      share_out_rows();
    } else {
      share_out();
    }
    sweep_.splits = ceil_div(sweep_.rows, int64_t{sweep_.chunk} * sweep_.row_teams);
    sweep_.teams = sweep_.column_tiles * elements(batch_) * sweep_.splits * sweep_.row_teams;
    sweep_.blocks = ceil_div(sweep_.teams * sweep_.lanes, kBlockThreads);
    Finisher finisher(problem_, limits_);
    for (const Slot gradient : gradients_) finish(gradient, finisher);
    describe_operands();
    return finisher.pass_of(sweep_);
  }

 private:
  Fold& fold_of(Slot gradient) { return sweep_.folds[gradient - kLhsGrad]; }

  // The rows are the dims that every gradient folded down the columns sums over.
  void choose_folds() {
    Slots down_columns;
    for (const Slot gradient : gradients_) {
      int64_t summed_rows = 1;
      for (const Dim& dim : batch_) summed_rows *= sums_over(gradient, dim) ? dim.size : 1;
      Fold& fold = fold_of(gradient);
      fold = summed_rows > 1 ? Fold::kDownColumn : Fold::kKeep;
      const int64_t tile = std::min<int64_t>(columns_.size, kWarpSize * kGradientColumns);
      if (sums_over(gradient, columns_) && tile >= summed_rows) fold = Fold::kAlongRow;
      if (fold == Fold::kDownColumn) down_columns.push_back(gradient);
    }
    folds_columns_ = !down_columns.empty();
    rows_ = take_if(batch_, [&](const Dim& dim) {
      return std::ranges::all_of(down_columns, [&](Slot slot) { return sums_over(slot, dim); });
    });
    // One dim of rows is quicker to walk, and where no sums go down it, a short one will do.
    if (!folds_columns_ && rows_.size() > 1 && rows_[0].size >= kFewestRows) {
      batch_.insert(batch_.begin(), rows_.begin() + 1, rows_.end());
      rows_.resize(1);
    }
  }

  void share_out() {
    sweep_.lanes = lanes_for(columns_.size);
    sweep_.tile_columns = sweep_.lanes * kGradientColumns;
    sweep_.column_tiles = ceil_div(columns_.size, sweep_.tile_columns);
    const int64_t strips = sweep_.column_tiles * elements(batch_);

    // A thread's rows come one after another, so it has as few as leaves no SM idle.
    const int64_t wave = int64_t{limits_.sm_count} * kGradientBlocksPerSm * kBlockThreads;
    const int64_t rows_in_wave = ceil_div(sweep_.rows * strips * sweep_.lanes, wave);
    int64_t chunk = at_most(rows_in_wave, kMinGradientChunk);
    // The teams of a warp then read adjacent rows, which matters where those are short.
    sweep_.interleaves = rows_.size() == 1;
    sweep_.row_teams =
        sweep_.column_tiles > 1
            ? 1
            : at_most(power_of_two_above(ceil_div(sweep_.rows, chunk)), kWarpSize / sweep_.lanes);
    if (folds_columns_) {
      chunk = std::clamp<int64_t>(sweep_.rows * strips * sweep_.lanes / (wave * kGradientWaves),
                                  at_most(rows_in_wave, kFewestRows), kMaxGradientChunk);
      const int64_t unsplit = ceil_div(sweep_.rows, kBlockThreads / sweep_.lanes);
      if (unsplit <= kRowsPerLaunch) chunk = std::max(chunk, unsplit);
      sweep_.row_teams =
          at_most(power_of_two_above(ceil_div(sweep_.rows, chunk)), kBlockThreads / sweep_.lanes);
      const int64_t split_bytes = columns_.size * elements(batch_) * size_of(problem_.arithmetic);
      const int64_t most_splits = workspace_budget(problem_) / (split_bytes * kGradients * 2);
      const int64_t splits =
          std::clamp<int64_t>(most_splits, 1, ceil_div(sweep_.rows, chunk * sweep_.row_teams));
      chunk = round_up(ceil_div(sweep_.rows, splits * sweep_.row_teams), chunk > 1 ? 2 : 1);
    }
    sweep_.chunk = at_most(std::min(chunk, sweep_.rows), INT32_MAX);
  }

  // Long tiles and narrow teams take more steps, which pays once the GPU is full.
  void share_out_rows() {
    const int64_t wave = int64_t{limits_.sm_count} * kRowSweepBlocksPerSm * kBlockThreads;
    const int step = row_loads(sweep_.row_vector) * sweep_.row_vector;
    const int64_t lane_steps = ceil_div(columns_.size, step);
    const int64_t affordable = ceil_div(lane_steps * sweep_.rows * elements(batch_), wave);
    const int64_t lanes =
        power_of_two_above(ceil_div(lane_steps, at_most(affordable, kMinRowSteps)));
    sweep_.lanes = std::max(at_most(lanes, kWarpSize), kMinRowLanes);
    const int64_t steps = ceil_div(lane_steps, sweep_.lanes);
    const int most = at_most(std::max<int64_t>(affordable, kMinRowSteps), kMaxRowSteps);
    sweep_.tile_columns =
        static_cast<int>(ceil_div(steps, ceil_div(steps, most))) * sweep_.lanes * step;
    sweep_.column_tiles = ceil_div(columns_.size, sweep_.tile_columns);
    sweep_.chunk = sweep_.row_teams = 1;
  }

  void finish(Slot gradient, Finisher& finisher) {
    const Fold fold = fold_of(gradient);
    if (fold == Fold::kKeep) return;
    Dim partials{.size = fold == Fold::kAlongRow ? sweep_.column_tiles : sweep_.splits};
    std::vector<Dim*> left{&columns_, &partials};
    if (fold == Fold::kAlongRow) {
      left = {&partials};
      append(left, rows_);
    }
    append(left, batch_);
    finisher.finish(gradient, left);
    sweep_.partial_strides[gradient - kLhsGrad] = partials.strides[gradient];
  }

  // The widest that the operand's layout allows.
  [[nodiscard]] Access access(Slot slot) const { return widest_accesses_[slot]; }

  // A team can walk a row if one gradient sums along it, and any other is stored as it is.
  [[nodiscard]] int row_vector() const {
    if (folds_columns_ || !sweep_.plain_dtype ||
        std::ranges::count(sweep_.folds, Fold::kAlongRow) != 1)
      return 0;
    const Slot other = sweep_.folds[kLhs] == Fold::kAlongRow ? kRhs : kLhs;
    const bool has_octets =
        columns_.size % (int64_t{2} * kQuad) == 0 &&
        std::ranges::all_of(std::array{kGrad, other, other == kLhs ? kLhsGrad : kRhsGrad},
                            [&](Slot slot) {
                              return columns_.strides[slot] == 0 || access(slot) == Access::kOctets;
                            });
    const int widest = has_octets ? vector_capacity(*sweep_.plain_dtype) : kQuad;
    const int vector = sweep_.has_quads ? widest : 1;
    return columns_.size >= min_walked_columns(vector) ? vector : 0;
  }

  void describe_operands() {
    for (int i = 0; i < kSlots; ++i) {
      const auto slot = static_cast<Slot>(i);
      sweep_.operands[slot] = problem_.operands[slot];
      sweep_.access[slot] =
          std::min(access(slot), sweep_.has_quads ? Access::kQuads : Access::kSplat);
      if (!sweep_.has_quads && columns_.strides[slot] != 0) sweep_.access[slot] = Access::kGather;
      sweep_.column_strides[slot] = columns_.strides[slot];
      sweep_.step_strides[slot] =
          rows_.empty() ? 0 : rows_[0].strides[slot] * (sweep_.interleaves ? sweep_.row_teams : 1);
    }
    sweep_.row_layout = joint_layout(rows_);
    sweep_.batch = joint_layout(batch_);
  }

  std::optional<Dtype> plain_dtype() {
    Slots streamed{kGrad, kLhs, kRhs};
    for (const Slot gradient : gradients_) {
      if (fold_of(gradient) == Fold::kKeep) streamed.push_back(gradient);
    }
    const bool are_adjacent = std::ranges::all_of(streamed, [&](Slot slot) {
      return columns_.strides[slot] <= 1 && (!sweep_.has_quads || access(slot) != Access::kGather);
    });
    const bool is_plain = are_adjacent && rows_.size() <= 1 &&
                          problem_.operands[kWeight].data == nullptr &&
                          problem_.operands[kResult].data == nullptr;
    return is_plain ? common_dtype(problem_, streamed) : std::nullopt;
  }

  const Problem& problem_;
  Slots gradients_;
  DeviceLimits limits_;
  Dims batch_;
  Dim columns_;
  Dims rows_;
  bool folds_columns_ = false;
  std::array<Access, kSlots> widest_accesses_{};
  Sweep sweep_{.op = problem_.op};
};

Pass plan_sweep(const Problem& problem, const Slots& gradients, const DeviceLimits& limits) {
  const auto fit = [&](const Dim& dim) { return coalescing(problem, dim); };
  return SweepPlanner(problem, gradients, limits, fit).plan();
}

// With the lanes along a dim that the gradient keeps, every sum is one down the columns, and those
// can always be made long enough to leave few partials.
Pass plan_frugal_sweep(const Problem& problem, Slot gradient, const DeviceLimits& limits) {
  const auto kept_size = [&](const Dim& dim) { return sums_over(gradient, dim) ? 0 : dim.size; };
  return SweepPlanner(problem, {gradient}, limits, kept_size).plan();
}

}  // namespace

GradientPlan plan_gradients(const Problem& problem, const Backward& backward,
                            const DeviceLimits& limits) {
  GradientPlan plan;
  const auto add = [&](const Pass& pass) {
    plan.passes.push_back(pass);
    plan.workspace_bytes = std::max(plan.workspace_bytes, pass.workspace_bytes);
  };
  const auto add_if_it_fits = [&](const std::optional<Pass>& pass) {
    const bool fits = pass && pass->workspace_bytes <= workspace_budget(problem);
    if (fits) add(*pass);
    return fits;
  };

  Slots streamed;
  for (const Slot gradient : {kLhsGrad, kRhsGrad, kWeightGrad}) {
    if (problem.operands[gradient].data == nullptr) continue;
    const Problem alone = with_only({gradient}, problem);
    if (!add_if_it_fits(plan_tiles(alone, gradient, limits))) streamed.push_back(gradient);
  }
  // One sweep reads `grad` once for all of them, unless they sum over dims too different.
  if (streamed.size() > 1 &&
      add_if_it_fits(
          plan_sweep(pruned(with_only(streamed, problem), backward), streamed, limits))) {
    return plan;
  }
  for (const Slot gradient : streamed) {
    const Problem alone = pruned(with_only({gradient}, problem), backward);
    if (!add_if_it_fits(plan_sweep(alone, {gradient}, limits))) {
      add(plan_frugal_sweep(alone, gradient, limits));
    }
  }
  return plan;
}

PlanSummary summarize(const GradientPlan& plan) {
  std::vector<int64_t> grid;
  int64_t sweeps = 0;
  int64_t row_sweeps = 0;
  for (const Pass& pass : plan.passes) {
    const auto* sweep = std::get_if<Sweep>(&pass.kernel);
    sweeps += sweep != nullptr ? 1 : 0;
    row_sweeps += sweep != nullptr && sweep->row_vector > 0 ? 1 : 0;
    grid.push_back(sweep != nullptr ? sweep->blocks
                                    : std::get<GradientTiles>(pass.kernel).tiles.grid.blocks);
    for (const Finish& finish : pass.finishes) {
      std::ranges::copy(reduce::summarize(finish.plan).grid, std::back_inserter(grid));
    }
  }
  const int64_t passes = std::ssize(plan.passes);
  const char* kind_of_sweep = row_sweeps == passes ? "row_sweep" : "sweep";
  return {"broadcast_gradients",
          sweeps == passes ? kind_of_sweep : "tiles",
          grid,
          {{"passes", passes}, {"sweeps", sweeps}}};
}

}  // namespace gpuops::broadcast
