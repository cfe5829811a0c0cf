#include "kernels/segments/pieces_plan.h"

#include <algorithm>

#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// Few windows have work, so a block looks at as many as leaves one wave.
MergeLevel plan_merge(const PiecesProblem& problem, int64_t span, int64_t wave) {
  const int widest = problem.state_bytes == sizeof(float) ? kMaxVectorBytes / sizeof(float) : 1;
  const bool has_vectors = problem.width % widest == 0 && problem.width >= kMinVectorMergeWidth;
  const Teams teams =
      teams_over(problem.width, has_vectors ? widest : 1, kMaxLanes, kBlockThreads, kBlockThreads);
  const int64_t all_windows = ceil_div(problem.entries, span);
  const int64_t wanted = ceil_div(all_windows * teams.column_tiles, wave);
  const int windows = at_most(std::max<int64_t>(wanted, teams.teams), teams.teams * teams.lanes);
  return {teams, static_cast<uint32_t>(span), windows,
          ceil_div(all_windows, windows) * teams.column_tiles};
}

}  // namespace

PiecesPlan plan_pieces(const PiecesProblem& problem, const DeviceLimits& limits) {
  const int vector_bytes = problem.vector * problem.element_bytes;
  const bool is_narrowed = problem.is_sliced && !problem.is_grouped;
  const int max_lanes =
      at_most(is_narrowed ? kLoneSliceBytes / vector_bytes : kMaxLanes, kMaxLanes);
  const Teams teams =
      teams_over(problem.width, problem.vector, max_lanes, kBlockThreads, kBlockThreads);

  // Long shares even out the teams. They are as long as lets the blocks fill whole waves.
  const int64_t wave = int64_t{limits.sm_count} * kPieceBlocksPerSm;
  const int64_t longest = std::clamp<int>(kMaxPieceTile / teams.teams, 1,
                                          problem.is_grouped ? kMaxPieceShare : kMaxLoneShare);
  const int64_t fewest_tiles =
      std::max<int64_t>(ceil_div(problem.entries, longest * teams.teams), 1);
  const int64_t tiles = round_up(fewest_tiles * teams.column_tiles, wave) / teams.column_tiles;
  // An odd share puts the slots of a warp's teams on different banks.
  const int share = std::max(at_most(ceil_div(problem.entries, tiles * teams.teams), INT32_MAX),
                             kLoadsInFlight - 1) |
                    1;

  PiecesPlan plan{.teams = teams, .is_sliced = problem.is_sliced, .share = share};
  plan.entry_tiles = ceil_div(problem.entries, plan.tile());
  if (!problem.is_grouped) return plan;
  const int64_t rows_per_team =
      problem.rows_to_fill * teams.column_tiles / (2 * wave * teams.teams);
  plan.row_tile =
      teams.teams * at_most(round_up(rows_per_team + 1, kLoadsInFlight), kMaxPieceShare);
  plan.row_tiles = ceil_div(problem.rows_to_fill, plan.row_tile);
  for (int64_t span = kPiece; span < problem.entries; span *= kPieceFanIn) {
    plan.merges.at(plan.merge_count++) = plan_merge(problem, span, wave);
  }
  const int64_t partials = plan.merge_count > 0 ? 2 * ceil_div(problem.entries, kPiece) : 0;
  plan.workspace_bytes = partials * problem.width * problem.state_bytes;
  return plan;
}

PlanSummary summarize(const PiecesPlan& plan) {
  return {"pieces",
          plan.is_sliced ? "slices" : "rows",
          {plan.blocks()},
          {{"vector", plan.teams.vector},
           {"lanes", plan.teams.lanes},
           {"share", plan.share},
           {"merges", plan.merge_count}}};
}

}  // namespace gpuops::segments
