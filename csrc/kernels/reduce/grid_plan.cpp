#include "kernels/reduce/grid_plan.h"

#include <algorithm>
#include <bit>

#include "kernels/common/alignment.h"
#include "kernels/common/integer_math.h"
#include "kernels/reduce/tuning.h"

namespace gpuops::reduce {
namespace {

constexpr int kBlockWarps = kBlockThreads / kWarpSize;
constexpr int64_t kMaxLeaves = int64_t{1} << kMaxStackLevels;

// The memory is fastest when blocks are short and so sweep through it in order. A block takes
// several steps only where that saves the second stage or keeps it small.
int64_t choose_steps(int64_t block_steps, int64_t asked_splits) {
  if (asked_splits > 0) return ceil_div(block_steps, std::min(asked_splits, block_steps));
  return block_steps <= kMaxUnsplitSteps ? block_steps : ceil_div(block_steps, kMaxSplits);
}

void share_out_pieces(Plan& plan, int64_t pieces, const Problem& problem) {
  const int64_t outputs = plan.shape.outputs;
  const int64_t all_steps = ceil_div(pieces, kWarpSize);
  const int64_t block_steps = ceil_div(all_steps, kBlockWarps);
  const int64_t wanted_steps = choose_steps(block_steps, problem.splits);
  const int64_t steps = std::min(power_of_two_above(wanted_steps), kMaxLeaves);
  const int64_t warps = ceil_div(all_steps, steps);
  const int64_t threads =
      power_of_two_above(std::min({pieces, warps * kWarpSize, int64_t{kBlockThreads}}));

  plan.rows.pieces = pieces;
  plan.rows.all_steps = all_steps;
  plan.rows.steps = static_cast<int>(steps);
  plan.rows.threads_per_output = static_cast<int>(threads);
  plan.splits = ceil_div(warps, kBlockWarps);
  plan.grid = {ceil_div(outputs * plan.splits * threads, kBlockThreads), kBlockThreads};
}

int aligned_column_vector(const Shape& shape, const Problem& problem) {
  const int vector = columns_vector(size_of(problem.dtype), problem.op == Op::kLogSumExp);
  const int aligned = Alignment(problem.address, problem.dtype)
                          .along(shape.kept.dims[0].size, shape.kept.dims[0].stride)
                          .stepping(shape.kept, 1)
                          .stepping(shape.reduced)
                          .elements();
  return aligned >= vector ? vector : 1;
}

// How the rows are cut: `teams` chunks for each block, each of `batches` batches.
struct RowCut {
  int64_t teams;
  int64_t batches;
  int64_t splits;
};

// A group is the columns of one thread.
RowCut cut_rows(const Plan& plan, int64_t groups, int64_t batches, int64_t max_chunk,
                int64_t asked_splits, const DeviceLimits& limits) {
  const int vector = plan.columns.vector;
  const int64_t wave = int64_t{limits.sm_count} * kColumnsWaveBlocksPerSm * kBlockThreads;
  // Where the outputs alone fill the GPU, teams would only share a short column out unevenly.
  if (groups >= kMinUncutWaves * wave && batches <= kMaxUncutBatches && asked_splits <= 1) {
    return {1, power_of_two_above(batches), 1};
  }

  const int64_t waves = ceil_div(groups * batches, wave);
  const auto teams_beside = [&](int64_t vector_lanes) {
    return power_of_two_below(kBlockThreads /
                              std::min(groups, vector > 1 ? vector_lanes : kWarpSize));
  };
  const int64_t split_teams = teams_beside(waves > 1 ? kSplitLanes : kMinVectorLanes);
  // Splits that were asked for are used even where one block could do.
  const int64_t unsplit_teams = asked_splits > 1 ? split_teams : teams_beside(kMinVectorLanes);
  const int64_t affordable = workspace_budget(plan) / (plan.shape.outputs * state_bytes(plan));
  const int64_t most_splits = asked_splits > 0 ? asked_splits : std::min(affordable, kMaxSplits);

  const int64_t preferred = std::min(power_of_two_above(waves), max_chunk);
  for (int64_t chunk = asked_splits > 1 ? 1 : preferred;; chunk *= 2) {
    const int64_t chunks = ceil_div(batches, chunk);
    if (chunks <= unsplit_teams) return {chunks, chunk, 1};
    const int64_t splits = ceil_div(chunks, split_teams);
    if (splits <= most_splits || chunk == kMaxLeaves) return {split_teams, chunk, splits};
  }
}

bool has_narrow_packed_rows(const Shape& shape, const Problem& problem) {
  return shape.outputs * size_of(problem.dtype) < kMaxStagedRowBytes && shape.kept.steps_by(1) &&
         shape.reduced.steps_by(shape.outputs) && problem.address % kMaxVectorBytes == 0;
}

void share_out_columns(Plan& plan, int vector, int spread, const Problem& problem,
                       const DeviceLimits& limits) {
  const int columns = vector * spread;
  const int64_t groups = ceil_div(plan.shape.outputs, columns);
  const int64_t batches = ceil_div(plan.shape.length, columns_batch(columns));
  const bool stages = columns == 1 && has_narrow_packed_rows(plan.shape, problem);
  plan.columns = {.vector = vector, .spread = spread};
  const auto [teams, chunk, splits] = cut_rows(
      plan, groups, batches, columns_max_chunk(vector, spread, stages), problem.splits, limits);

  const int64_t room = kBlockThreads / teams;
  const int64_t lanes = groups <= room ? groups : room / kLaneMultiple * kLaneMultiple;
  plan.columns.lanes = static_cast<int>(lanes);
  plan.columns.teams = static_cast<int>(teams);
  plan.columns.chunk = chunk * columns_batch(columns);
  plan.columns.column_tiles = ceil_div(groups, lanes);
  plan.splits = splits;
  plan.grid = {plan.columns.column_tiles * plan.splits, static_cast<int>(lanes * teams)};
  const auto stack_levels =
      static_cast<int>(std::bit_width<uint64_t>(std::min(chunk, batches) - 1));
  plan.shared_bytes = is_associative(plan.op, plan.dtype)
                          ? 0
                          : stack_levels * lanes * teams * columns * state_bytes(plan);

  if (!stages || lanes < groups) return;
  const int64_t words = teams * staged_team_words(plan.columns.lanes, size_of(plan.dtype));
  if (plan.shared_bytes + words * kMaxVectorBytes > kMaxDynamicSharedBytes) return;
  plan.columns.staged_words = static_cast<int>(words);
  plan.shared_bytes += words * kMaxVectorBytes;
}

// Exact for an index below 2^31.
void list_carries(GatherPlan& gather, const StridedLayout& reduced) {
  gather.stride = static_cast<uint32_t>(reduced.dims[0].stride);
  gather.carry_count = reduced.rank - 1;
  uint64_t elements = 1;
  for (int dim = 0; dim < gather.carry_count; ++dim) {
    const auto [size, stride] = reduced.dims[dim];
    elements *= size;
    const auto bits = static_cast<int>(std::bit_width(elements - 1));
    gather.carries[dim] = {
        static_cast<uint32_t>(((uint64_t{1} << (31 + bits)) + elements - 1) / elements), bits - 1,
        static_cast<uint32_t>(reduced.dims[dim + 1].stride - size * stride)};
  }
}

// The elements in a step of the dim that is closest in memory, and that dim's size.
std::pair<int64_t, int64_t> rows_of(const StridedLayout& reduced, int element_bytes) {
  int closest = 0;
  for (int dim = 1; dim < reduced.rank; ++dim) {
    const int64_t stride = reduced.dims[dim].stride;
    const bool shares_sectors = stride > 0 && stride * element_bytes < kSectorBytes;
    if (shares_sectors && stride < reduced.dims[closest].stride) closest = dim;
  }
  int64_t length = 1;
  for (int dim = 0; dim < closest; ++dim) length *= reduced.dims[dim].size;
  return {length, reduced.dims[closest].size};
}

// A block of fewer, longer lines coalesces less well, so it must save a fifth of the blocks.
int64_t lines_across(int64_t rows, int64_t row_length, int64_t most, int64_t capacity) {
  const auto blocks = [&](int64_t lines) {
    return ceil_div(rows, lines) * ceil_div(row_length, capacity / lines);
  };
  int64_t best = most;
  for (int64_t lines = most / 2; lines >= kMinLinesAcross; lines /= 2) {
    if (5 * blocks(lines) <= 4 * blocks(best)) best = lines;
  }
  return best;
}

}  // namespace

void plan_gathered(Plan& plan) {
  const Shape& shape = plan.shape;
  const int64_t piece = kPieceBytes / size_of(accumulator_of(plan.dtype));
  const int64_t capacity = piece * kBlockThreads;
  const auto [row_length, rows] = rows_of(shape.reduced, size_of(plan.dtype));
  int64_t lines = at_most(power_of_two_above(rows), kWarpSize);
  const bool is_across = row_length * at_most(lines, kMinRowsInLine) > capacity;
  const auto partial_bytes = [&] {
    return shape.outputs * ceil_div(shape.length, capacity / lines) * state_bytes(plan);
  };
  lines = is_across ? lines_across(shape.length / row_length, row_length, lines, capacity)
                    : capacity / std::clamp(power_of_two_above(shape.length), piece, capacity);
  while (is_across && lines > 1 && partial_bytes() > workspace_budget(plan)) lines /= 2;

  const int64_t line_length = capacity / lines;
  const int64_t hop = is_across ? 1 : row_length;
  const int64_t pitch = line_length + line_length / piece;
  GatherPlan& gather = plan.gather = {
      .dtype = plan.dtype,
      .lines = static_cast<uint32_t>(lines),
      .line_length = static_cast<uint32_t>(line_length),
      // With their rotations, the lanes of a warp then store an odd distance apart.
      .pitch = static_cast<uint32_t>(pitch + (is_across ? (pitch + row_length + 1) % 2 : 0)),
      .hop = static_cast<uint32_t>(hop),
      .lap_bits = std::countr_zero<uint64_t>(line_length) - std::countr_zero<uint64_t>(hop)};
  list_carries(gather, shape.reduced);
  plan.strategy = Strategy::kGathered;
  plan.splits = ceil_div(shape.length, line_length);
  plan.grid = {ceil_div(shape.outputs * plan.splits, lines), kBlockThreads};
  if (!is_across) return;
  gather.row_tiles = static_cast<uint32_t>(ceil_div(shape.length / row_length, lines));
  gather.row_length = static_cast<uint32_t>(row_length);
  gather.lines_per_row = static_cast<uint32_t>(ceil_div(row_length, line_length));
  plan.grid.blocks = shape.outputs * gather.row_tiles * gather.lines_per_row;
}

void plan_elementwise(Plan& plan) {
  const int outputs_per_block = kBlockThreads * elementwise_outputs(size_of(plan.dtype));
  plan.strategy = Strategy::kElementwise;
  plan.grid = {ceil_div(plan.shape.outputs, outputs_per_block), kBlockThreads};
}

void plan_short_rows(Plan& plan, const DeviceLimits& limits) {
  const int64_t outputs = plan.shape.outputs;
  const int64_t row_bytes = plan.shape.length * size_of(plan.dtype);
  const int64_t rows_per_thread = outputs / (int64_t{limits.sm_count} * kShortRowsThreadsPerSm);
  const int64_t steps = std::max<int64_t>(std::min(kPieceBytes / row_bytes, rows_per_thread), 1);
  // A misaligned range begins within a word, and reading its last row may run a word past it.
  const int64_t warp_bytes =
      round_up(steps * kWarpSize * row_bytes, kMaxVectorBytes) + 2 * kMaxVectorBytes;
  plan.strategy = Strategy::kShortRows;
  plan.rows.steps = static_cast<int>(steps);
  plan.shared_bytes = warp_bytes * (kShortRowsThreads / kWarpSize);
  plan.grid = {ceil_div(outputs, steps * kShortRowsThreads), kShortRowsThreads};
}

void plan_rows(Plan& plan, const Problem& problem) {
  plan.strategy = Strategy::kRows;
  share_out_pieces(plan, ceil_div(plan.shape.length * size_of(plan.dtype), kPieceBytes), problem);
}

void plan_outer_and_inner(Plan& plan, const Problem& problem) {
  const int64_t run = plan.shape.reduced.dims[0].size;
  plan.strategy = Strategy::kOuterAndInner;
  plan.rows.pieces_per_run = ceil_div(run * size_of(plan.dtype), kPieceBytes);
  share_out_pieces(plan, plan.shape.length / run * plan.rows.pieces_per_run, problem);
}

void plan_columns(Plan& plan, const Problem& problem, const DeviceLimits& limits) {
  const int vector = aligned_column_vector(plan.shape, problem);
  const int spread = vector == 1 && plan.shape.outputs >= kMinSpreadOutputs ? kColumnsSpread : 1;
  plan.strategy = Strategy::kColumns;
  share_out_columns(plan, vector, spread, problem, limits);
  // Few splits of very long columns need a deep stack, which fits only for single columns.
  if (plan.shared_bytes > kMaxDynamicSharedBytes) share_out_columns(plan, 1, 1, problem, limits);
}

int64_t state_bytes(const Plan& plan) {
  if (gives_indices(plan.op)) return 2 * sizeof(int64_t);
  return int64_t{size_of(accumulator_of(plan.dtype))} * (plan.op == Op::kLogSumExp ? 2 : 1);
}

int64_t workspace_budget(const Plan& plan) {
  // logsumexp's input may have been cast from bytes.
  const int element_bytes = plan.op == Op::kLogSumExp ? 1 : size_of(plan.dtype);
  return plan.merge.outputs * plan.count / kInputBytesPerWorkspaceByte * element_bytes +
         kFreeWorkspaceBytes;
}

}  // namespace gpuops::reduce
