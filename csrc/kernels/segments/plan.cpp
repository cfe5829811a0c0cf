#include "kernels/segments/plan.h"

#include <algorithm>
#include <bit>

#include "kernels/common/integer_math.h"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

constexpr int64_t kEntryBytes = sizeof(Entry);
constexpr int64_t kCountBytes = sizeof(uint32_t);

class Planner {
 public:
  Planner(const Problem& problem, const DeviceLimits& limits, const ScratchSizes& scratch)
      : problem_(problem),
        limits_(limits),
        scratch_(scratch),
        sum_dtype_(accumulator_of(problem.value_dtype)) {}

  Plan plan() {
    Plan plan{.grouping = choose_grouping()};
    if (plan.grouping == Grouping::kPrivateTables) {
      plan.private_tables = plan_private_tables();
      plan.levels.push_back(plan_private_tables_merge(plan.private_tables));
    } else if (plan.grouping == Grouping::kSharedRows) {
      plan.shared_rows = plan_shared_rows();
    } else if (plan.grouping != Grouping::kNothing) {
      plan.sort =
          plan_sort(plan.grouping, problem_.ids, sorted_rows(), limits_, scratch_, workspace_);
      if (problem_.is_sparse) plan.row_count = reserve_row_count();
      plan.levels.push_back(plan_first_level());
    }
    while (!plan.levels.empty() && plan.levels.back().partials.size > 0) {
      plan.levels.push_back(plan_partials_level(plan.levels.back().partials.size));
    }
    // Private tables have a sum for every row, so they leave none to zero.
    if (problem_.write == Write::kOverwrite && !problem_.is_sparse &&
        plan.grouping != Grouping::kPrivateTables) {
      plan.rows_zeroed_first = rows_to_zero_first(plan);
      plan.rows_zeroed_if_missed = problem_.num_rows - plan.rows_zeroed_first;
    }
    plan.workspace_bytes = workspace_.bytes();
    return plan;
  }

 private:
  [[nodiscard]] Grouping choose_grouping() const {
    const int64_t ids = problem_.ids;
    if (ids == 0 || problem_.width == 0) return Grouping::kNothing;
    if (problem_.presorted) return Grouping::kPresorted;
    if (shared_rows_pay()) return Grouping::kSharedRows;
    if (private_tables_pay()) return Grouping::kPrivateTables;
    return choose_sort(ids, sorted_rows(), limits_);
  }

  // Every block reads all the ids. Beyond one wave of them, a launch for the sort costs less.
  [[nodiscard]] bool shared_rows_pay() const {
    if (!problem_.is_sum_of_rows || problem_.is_sparse || problem_.ids > kMaxSharedRowsIds)
      return false;
    const bool has_too_hot_rows = problem_.ids > kFewSharedRowsIds && private_tables_pay();
    const SharedRowsPlan plan = plan_shared_rows();
    return !has_too_hot_rows && plan.blocks * plan.threads <= shared_rows_wave();
  }

  [[nodiscard]] int64_t shared_rows_wave() const {
    return int64_t{limits_.sm_count} * kSharedRowsBlocksPerSm * kSharedRowsThreads;
  }

  [[nodiscard]] SharedRowsPlan plan_shared_rows() const {
    const int vector = vector_of(problem_.value_dtype);
    const int64_t vectors = problem_.width / vector;
    const int threads =
        problem_.ids <= kFewSharedRowsIds ? kSharedRowsThreads / 2 : kSharedRowsThreads;
    const int64_t id_tiles = ceil_div(problem_.ids, threads / kWarpSize);
    // A warp's passes over its tile come one after another, so that is narrow until the GPU is half
    // full.
    const int64_t room = std::max<int64_t>(shared_rows_wave() / 2 / (id_tiles * threads), 1);
    const int tile = at_most(round_up(ceil_div(vectors, room), kWarpSize), kSharedRowsTile);
    return {vector, threads, static_cast<uint32_t>(id_tiles), tile,
            id_tiles * ceil_div(vectors, tile)};
  }

  [[nodiscard]] bool private_tables_pay() const {
    if (!problem_.is_sum_of_rows || problem_.is_sparse) return false;
    const int64_t rows = problem_.num_rows;
    if (rows == 0 || rows > kPrivateMaxRows || problem_.ids < rows * kPrivateMinIdsPerRow)
      return false;
    return rows * problem_.width <= kPrivateCellsPerSortedId + kPrivateCellsPerSort / problem_.ids;
  }

  [[nodiscard]] int64_t sorted_rows() const {
    return problem_.num_rows + (problem_.may_skip ? 1 : 0);
  }

  RowCountLayout reserve_row_count() {
    const int64_t scratch_bytes = scratch_.of_row_count(problem_.ids);
    return {.counts_offset = workspace_.reserve(problem_.ids * kCountBytes),
            .scratch_offset = workspace_.reserve(scratch_bytes),
            .scratch_bytes = scratch_bytes};
  }

  PrivateTablesPlan plan_private_tables() {
    const int vector = vector_of(sum_dtype_);
    const int64_t bytes_per_thread = problem_.num_rows * vector * size_of(sum_dtype_);
    const int threads = at_most(kPrivateSharedBytes / bytes_per_thread, kBlockThreads);
    const Teams teams = teams_over(problem_.width, vector, kMaxLanes, threads, threads);

    const int64_t blocks = int64_t{limits_.sm_count} * kPrivateBlocksPerSm;
    const int64_t wanted_slices = std::max<int64_t>(blocks / teams.column_tiles, 1);
    const int64_t share = ceil_div(problem_.ids, wanted_slices * teams.teams);
    const int chunk = at_most(round_up(share, kLoadsInFlight), kMaxChunk);
    const int64_t slices = ceil_div(problem_.ids, int64_t{chunk} * teams.teams);
    return {teams, chunk, slices, reserve_partials(problem_.num_rows * slices)};
  }

  // Where a row's partials fit one tile, a tile for each row finishes in a single level.
  Level plan_private_tables_merge(const PrivateTablesPlan& tables) {
    if (tables.slices > kMaxTile) return plan_partials_level(tables.partials.size);
    Level level = plan_partials_level(tables.slices);
    level.size = tables.partials.size;
    level.tile = static_cast<int>(tables.slices);
    level.tiles = problem_.num_rows;
    return level;
  }

  // Long chunks spread a block's set-up over more rows and leave fewer partials. They are as long
  // as lets the blocks fill a whole number of waves.
  Level plan_first_level() {
    const int vector = vector_of(problem_.value_dtype);
    const int batch = batch_of(problem_.value_dtype);
    const int blocks_per_sm =
        problem_.needs_whole_rows
            ? kWholeRowBlocksPerSm
            : run_blocks_per_sm(problem_.write, vector * size_of(problem_.table_dtype));
    const int64_t wave = int64_t{limits_.sm_count} * blocks_per_sm;
    Teams teams = teams_over(problem_.width, vector, kMaxLanes, kBlockThreads, kMaxTeams);
    if (!problem_.needs_whole_rows &&
        ceil_div(problem_.ids, kMinTile) * teams.column_tiles <= wave / 2) {
      // A small batch costs latency, so it gets enough teams to finish in one batch of loads.
      teams = teams_over(problem_.width, vector, kBlockThreads * batch / kMinTile, kBlockThreads,
                         kMaxTeams);
    }
    const int64_t longest_chunk = std::min(kMaxChunk, kMaxTile / teams.teams) / batch * batch;
    const int64_t fewest_tiles = ceil_div(problem_.ids, longest_chunk * teams.teams);
    const int64_t tiles = round_up(fewest_tiles * teams.column_tiles, wave) / teams.column_tiles;
    const int64_t tile = std::max<int64_t>(ceil_div(problem_.ids, tiles), kMinTile);
    return make_level(problem_.ids, teams,
                      static_cast<int>(round_up(ceil_div(tile, teams.teams), batch)));
  }

  // Partials are few, so latency is the cost: many narrow teams take a long tile in a step or two.
  Level plan_partials_level(int64_t size) {
    if (problem_.needs_whole_rows) {
      const Teams teams =
          teams_over(problem_.width, vector_of(sum_dtype_), kMaxLanes, kBlockThreads, kMaxTeams);
      return make_level(size, teams, kWholeRowPartialsChunk);
    }
    const auto tile =
        static_cast<int>(std::bit_ceil<unsigned>(std::max(at_most(size, kMaxTile), kMinTile)));
    const int count = std::min(tile / batch_of(sum_dtype_), kMaxTeams);
    const Teams teams = teams_over(problem_.width, vector_of(sum_dtype_), kBlockThreads / count,
                                   kBlockThreads, count);
    return make_level(size, teams, tile / count);
  }

  Level make_level(int64_t size, const Teams& teams, int chunk) {
    const int tile = chunk * teams.teams;
    const int64_t tiles = ceil_div(size, tile);
    return {size, teams, chunk, tile, tiles, reserve_partials(tiles > 1 ? 2 * tiles : 0)};
  }

  PartialsLayout reserve_partials(int64_t size) {
    return {.size = size,
            .entries_offset = workspace_.reserve(size * kEntryBytes),
            .counts_offset = workspace_.reserve(size * kCountBytes),
            .sums_offset = workspace_.reserve(size * problem_.width * size_of(sum_dtype_))};
  }

  [[nodiscard]] int64_t rows_to_zero_first(const Plan& plan) const {
    const int64_t row_bytes = problem_.width * size_of(problem_.table_dtype);
    const bool skipping_hit_rows_pays =
        row_bytes >= kSelectiveZeroMinRowBytes && row_bytes % kMaxVectorBytes == 0 &&
        problem_.num_rows <= problem_.ids * kSelectiveZeroMaxRowsPerId;
    if (!skipping_hit_rows_pays || plan.grouping == Grouping::kSharedRows) return problem_.num_rows;

    const bool sort_leaves_sms_free = 2 * problem_.ids <= int64_t{limits_.sm_count} * kRadixThreads;
    if (!sort_leaves_sms_free) return 0;
    const int passes = plan.grouping == Grouping::kBucketSort ? 2 : std::max(plan.sort.passes, 1);
    const int64_t free_bytes = kZeroBytesPerSortPass * passes;
    return std::min(problem_.num_rows, free_bytes / row_bytes);
  }

  [[nodiscard]] int vector_of(Dtype dtype) const {
    return std::min(problem_.vector_limit, vector_capacity(dtype));
  }

  [[nodiscard]] int batch_of(Dtype dtype) const {
    const int vector = vector_of(dtype);
    return run_batch(problem_.write, vector * size_of(dtype),
                     vector * size_of(problem_.table_dtype));
  }

  Problem problem_;
  DeviceLimits limits_;
  ScratchSizes scratch_;
  Dtype sum_dtype_;
  WorkspaceLayout workspace_;
};

}  // namespace

Problem problem_of(const Job& job) {
  const TableView& table = job.table;
  return {.ids = job.ids.count,
          .num_rows = table.num_rows,
          .width = table.width,
          .value_dtype = job.values.dtype,
          .table_dtype = table.dtype,
          .vector_limit = std::min(vector_limit(table), vector_limit(job.values, table.width)),
          .write = job.update.write,
          .may_skip = job.ids.may_skip(),
          .presorted = job.presorted,
          .is_sparse = job.allocate_rows != nullptr};
}

Plan plan_segments(const Problem& problem, const DeviceLimits& limits,
                   const ScratchSizes& scratch) {
  return Planner(problem, limits, scratch).plan();
}

PlanSummary summarize(const Plan& plan) {
  std::vector<int64_t> grid;
  grid.reserve(plan.levels.size());
  for (const Level& level : plan.levels) grid.push_back(level.tiles * level.teams.column_tiles);
  if (plan.grouping == Grouping::kSharedRows) grid.push_back(plan.shared_rows.blocks);
  return {"segments",
          name_of(plan.grouping),
          grid,
          {{"row_bits", plan.sort.row_bits}, {"rows_zeroed_first", plan.rows_zeroed_first}}};
}

}  // namespace gpuops::segments
