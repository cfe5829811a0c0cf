#include "kernels/select/plan.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "kernels/common/alignment.h"
#include "kernels/common/workspace_layout.h"
#include "kernels/select/tuning.h"

namespace gpuops::select {
namespace {

int rank_bytes(Dtype dtype) { return std::max(size_of(dtype), 4); }
int item_bytes(Dtype dtype) { return 2 * rank_bytes(dtype); }

int alignment_of(const TopK& problem) {
  return Alignment(problem.source, problem.dtype).stepping(problem.starts).elements();
}

// Vectors are aligned, so a misaligned slice may touch one more.
int64_t vectors_of(const TopK& problem) {
  const int vector = vector_capacity(problem.dtype);
  return ceil_div(problem.length + std::max(vector - alignment_of(problem), 0), vector);
}

Keeper keeper_of(int64_t items, int64_t k, int64_t blocks, Dtype dtype,
                 const DeviceLimits& limits) {
  const int64_t idle = int64_t{limits.sm_count} * kMaxBlockThreads / blocks;
  const int64_t wanted = std::max(items / kItemsPerThread, std::min(idle, items / 2));
  const int most = kMaxBlockThreads / (blocks > limits.sm_count ? 2 : 1);
  const int threads = std::max(at_most(power_of_two_below(wanted), most), kMinBlockThreads);
  const int64_t room = room_for(k);
  const int64_t bytes = 2 * room * item_bytes(dtype) + int64_t{4} * kBinsPerThread * threads;
  return {threads, static_cast<uint32_t>(room), static_cast<int>(bytes)};
}

TopKPlan plan_tournament(const TopK& problem) {
  const int length = static_cast<int>(problem.length);
  int lanes = kMinLanes;
  while (lanes * lanes < length) lanes *= 2;
  const int vector = vector_capacity(problem.dtype);
  const int chunk = at_most(power_of_two_above(ceil_div(length, lanes)), lanes);
  return {.strategy = Strategy::kTournament,
          .blocks = ceil_div(problem.slices, kTournamentThreads / lanes),
          .tournament = {
              lanes, std::max(chunk, kMinLanes),
              problem.stride == 1 && length % vector == 0 && alignment_of(problem) >= vector}};
}

// A block looks at every maximum and at every element of k chunks, so chunks balance the two.
TopKPlan plan_block(const TopK& problem, const DeviceLimits& limits) {
  const int key_bytes = size_of(problem.dtype);
  const int64_t vectors = vectors_of(problem);
  const int64_t chosen = int64_t{problem.k} * vector_capacity(problem.dtype);
  if (vectors < 2 * room_for(problem.k)) {
    return {.strategy = Strategy::kBlock,
            .blocks = problem.slices,
            .keeper = keeper_of(problem.length, problem.k, problem.slices, problem.dtype, limits)};
  }
  const bool is_spread = problem.slices < int64_t{kMinSlicesPerSm} * limits.sm_count &&
                         vectors * kMaxVectorBytes > kMaxLoneBlockBytes;
  int64_t chunk = 1;
  while (vectors / chunk > 2 * chunk * chosen * kChunkElementCost ||
         (!is_spread && vectors > chunk * max_shared_maxima(key_bytes))) {
    chunk *= 2;
  }
  const int64_t chunks = ceil_div(vectors, chunk);
  const int64_t tasks =
      ceil_div(vectors, std::max<int64_t>(chunk, int64_t{kLoadsInFlight} * kWarpSize));
  const int64_t maxima_bytes = chunks * rank_bytes(problem.dtype);
  TopKPlan plan{.strategy = is_spread ? Strategy::kSpreadMaxima : Strategy::kMaxima,
                .blocks = problem.slices,
                .workspace_bytes = is_spread ? problem.slices * maxima_bytes : 0,
                .keeper = keeper_of(chunks + chunk * chosen, problem.k, problem.slices,
                                    problem.dtype, limits),
                .maxima = {static_cast<uint32_t>(chunk), static_cast<uint32_t>(chunks),
                           static_cast<uint32_t>(tasks),
                           ceil_div(problem.slices * tasks, kMaximaThreads / kWarpSize)}};
  if (!is_spread) plan.keeper.shared_bytes += static_cast<int>(maxima_bytes);
  return plan;
}

TopKPlan plan_radix(const TopK& problem, const DeviceLimits& limits) {
  const int64_t vectors = vectors_of(problem);
  const int64_t wanted = ceil_div(int64_t{kRadixBlocksPerSm} * limits.sm_count, problem.slices);
  const int64_t tile = round_up(ceil_div(vectors, wanted), kRadixThreads);
  const int64_t tiles = ceil_div(vectors, tile);
  const int64_t passes = ceil_div(int64_t{8} * size_of(problem.dtype), kDigitBits);
  WorkspaceLayout workspace;
  workspace.reserve(problem.slices * passes * kHistogramBytes);
  const int64_t cuts_offset = workspace.reserve(problem.slices * passes * kCutBytes);
  const int64_t counts_offset = workspace.reserve(problem.slices * tiles * kCountsBytes);
  return {.strategy = Strategy::kRadix,
          .blocks = problem.slices * tiles,
          .workspace_bytes = workspace.bytes(),
          .radix = {static_cast<int>(passes), static_cast<uint32_t>(tiles),
                    static_cast<uint32_t>(tile), cuts_offset, counts_offset}};
}

// Steps of the golden ratio spread any run of visits evenly, so that points that were stored in
// order of distance renew a list no more often than shuffled ones.
int64_t scattering_step(int64_t count) {
  auto step = static_cast<int64_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace

TopKPlan plan_topk(const TopK& problem, const DeviceLimits& limits) {
  if (problem.length <= kMaxTournamentLength && problem.k <= kMaxTournamentK) {
    return plan_tournament(problem);
  }
  const bool fits_block = problem.k <= int64_t{max_block_k(size_of(problem.dtype))};
  if (problem.length <= int64_t{problem.k} * sorts_from_one_in(fits_block))
    return {Strategy::kSort};
  if (fits_block) return plan_block(problem, limits);
  return problem.length < kMinRadixLength ? TopKPlan{Strategy::kSort} : plan_radix(problem, limits);
}

PlanSummary summarize(const TopKPlan& plan) {
  constexpr std::array kNames = {"tournament", "block", "maxima", "spread_maxima", "radix", "sort"};
  PlanSummary summary{"topk", kNames[static_cast<int>(plan.strategy)], {plan.blocks}};
  switch (plan.strategy) {
    case Strategy::kTournament:
      summary.details = {{"lanes", plan.tournament.lanes}};
      break;
    case Strategy::kSpreadMaxima:
      summary.grid = {plan.maxima.blocks, plan.blocks};
      [[fallthrough]];
    case Strategy::kBlock:
    case Strategy::kMaxima:
      summary.details = {{"threads", plan.keeper.threads}, {"chunks", plan.maxima.chunks}};
      break;
    case Strategy::kRadix:
      summary.grid.assign(plan.radix.passes + 2, plan.blocks);
      break;
    case Strategy::kSort:
      summary.grid = {};
  }
  return summary;
}

NearestPlan plan_nearest(const Nearest& problem, const DeviceLimits& limits) {
  const Dtype summed = accumulator_of(problem.dtype);
  const int64_t passes = ceil_div(problem.k, kMaxNeighboursPerPass);
  const int64_t k = ceil_div(problem.k, passes);
  const int64_t block_queries = queries_per_block(size_of(summed));
  const int64_t query_tiles = ceil_div(problem.queries.count, block_queries);
  const int64_t tiles = ceil_div(problem.points.count, kTilePoints);
  const int64_t resident = int64_t{kSearchBlocksPerSm} * limits.sm_count;
  const int64_t wanted = std::max<int64_t>(resident / (problem.batches * query_tiles), 1);
  const int64_t fewest = std::min(tiles, ceil_div(k * kMinPointsPerNeighbour, kTilePoints));
  const int64_t per_split = std::max(ceil_div(tiles, wanted), fewest);
  const int64_t splits = ceil_div(tiles, per_split);
  const int64_t queries = problem.batches * problem.queries.count;

  WorkspaceLayout workspace;
  if (passes > 1) workspace.reserve(queries * item_bytes(summed));
  const int64_t lists_offset =
      workspace.reserve(splits > 1 ? queries * splits * k * item_bytes(summed) : 0);
  return {.neighbours_per_pass = static_cast<uint32_t>(k),
          .query_tiles = query_tiles,
          .splits = static_cast<uint32_t>(splits),
          .tiles_per_split = static_cast<uint32_t>(per_split),
          .tile_step = static_cast<uint32_t>(scattering_step(per_split)),
          .blocks = problem.batches * query_tiles * splits,
          .shared_bytes = static_cast<int>(block_queries * k * item_bytes(summed)),
          .merger = keeper_of(splits * k, k, queries, summed, limits),
          .lists_offset = lists_offset,
          .workspace_bytes = workspace.bytes()};
}

PlanSummary summarize(const NearestPlan& plan) {
  return {"nearest",
          plan.splits > 1 ? "split_points" : "whole_points",
          {plan.blocks},
          {{"splits", plan.splits}, {"neighbours_per_pass", plan.neighbours_per_pass}}};
}

}  // namespace gpuops::select
