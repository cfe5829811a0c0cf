#include "kernels/sort/plan.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <stdexcept>

#include "kernels/common/stable_sort_few.h"
#include "kernels/common/workspace_layout.h"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {
namespace {

constexpr int kPositionBytes = sizeof(uint32_t);

std::optional<std::array<View, kSlots>> views_of(const Problem& problem) {
  std::vector<Dim> dims(problem.dims.rbegin(), problem.dims.rend());
  // Positions keep the tensors' order. Slices may be taken in any, so they follow the memory.
  stable_sort_few(dims, [](const Dim& dim) {
    return dim.is_named ? 0 : static_cast<uint64_t>(dim.strides[kSourceKeys]) - 1;
  });
  std::array<View, kSlots> views;
  for (int slot = 0; slot < kSlots; ++slot) {
    View& view = views[slot] = {problem.operands[slot].data, problem.operands[slot].element_bytes};
    for (const Dim& dim : dims) {
      StridedLayout& layout = dim.is_named ? view.positions : view.slices;
      if (!layout.add_outer(dim.size, dim.strides[slot])) return std::nullopt;
    }
  }
  return views;
}

int item_bytes(int key_bytes, bool has_positions) {
  if (key_bytes <= 2) return kPositionBytes;
  return key_bytes + (has_positions ? kPositionBytes : 0);
}

// Each slice's offset in every tensor comes first. A merge may read a run past the last item.
int64_t shared_bytes_of(int64_t slices, int64_t pitch, int64_t run, int item_bytes) {
  return slices * kSlots * int64_t{sizeof(int64_t)} + (slices * pitch + run + 1) * item_bytes;
}

bool has_columns(const Plan& plan) {
  return is_column_wise(plan.views[kSourceKeys]) || is_column_wise(plan.views[kKeys]);
}

class BlockPlanner {
 public:
  BlockPlanner(const Plan& plan, int64_t tile, int64_t cluster, const DeviceLimits& limits)
      : slices_(plan.slices),
        has_positions_(plan.has_positions),
        has_columns_(has_columns(plan)),
        limits_(limits),
        key_bytes_(size_of(plan.dtype)),
        block_{.tile = static_cast<int>(tile),
               .cluster = static_cast<int>(cluster),
               .tiles = round_up(ceil_div(plan.length, tile), cluster),
               // A cluster's kernel also has static shared memory.
               .max_shared_bytes =
                   cluster > 1 ? kMaxDynamicSharedBytes : limits.shared_bytes_per_block} {}

  BlockPlan plan() {
    block_.run = block_.cluster > 1
                     ? kMergeRun
                     : std::ranges::min(kRunLengths, {}, [&](int run) { return cost_with(run); });
    block_.team_threads = static_cast<int>(ceil_div(block_.tile, block_.run));
    if (block_.cluster > 1) block_.team_threads = threads_with(1);  // every thread has a run

    // An odd pitch puts the lanes that walk across the slices on different banks.
    block_.pitch = (block_.team_threads * block_.run) | (has_columns_ ? 1 : 0);
    block_.slices = at_most(slices_, has_columns_ ? columns_per_block() : rows_per_block());
    block_.threads = threads_with(block_.slices);
    block_.blocks = ceil_div(slices_, block_.slices) * block_.tiles;
    block_.shared_bytes = static_cast<int>(shared_bytes_with(block_.slices));
    return block_;
  }

 private:
  [[nodiscard]] int64_t cost_with(int run) const {
    const int64_t threads = ceil_div(block_.tile, run);
    if (run > longest_run(key_bytes_) || threads > max_block_threads(key_bytes_)) {
      return std::numeric_limits<int64_t>::max();
    }
    const auto levels = [](int64_t count) {
      return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count - 1)));
    };
    // Until the SMs are busy, more threads cost nothing.
    const int64_t idle = kMinRowThreads * limits_.sm_count / (slices_ * block_.tiles);
    return std::max(threads, std::min<int64_t>(idle, kMinRowThreads)) *
           (run * (kMoveCost + kNetworkLevelCost * levels(run)) +
            levels(threads) * (run * kMergeCost + kSearchCost));
  }

  [[nodiscard]] int threads_with(int slices) const {
    return static_cast<int>(round_up(int64_t{slices} * block_.team_threads, kWarpSize));
  }

  [[nodiscard]] int64_t shared_bytes_with(int slices) const {
    return shared_bytes_of(slices, block_.pitch, block_.run,
                           item_bytes(key_bytes_, has_positions_));
  }

  [[nodiscard]] int rows_per_block() const {
    if (block_.tiles > 1) return 1;
    const int fewest = std::max(kMinRowThreads / block_.team_threads, 1);
    const int most = std::max(kMaxRowThreads / block_.team_threads, 1);
    for (int slices = fewest; slices < most; ++slices) {
      const bool fills_warps = 10 * slices * block_.team_threads >= 9 * threads_with(slices);
      if (fills_warps) return slices;
    }
    return most;
  }

  [[nodiscard]] int columns_per_block() const {
    if (block_.cluster > 1) return 1;
    int slices = std::max(kColumnTileBytes / key_bytes_,
                          static_cast<int>(power_of_two_below(rows_per_block())));
    while (slices > 1 && (threads_with(slices) > max_block_threads(key_bytes_) ||
                          shared_bytes_with(slices) > limits_.shared_bytes_per_block)) {
      slices /= 2;
    }
    return slices;
  }

  int64_t slices_;
  bool has_positions_;
  bool has_columns_;
  DeviceLimits limits_;
  int key_bytes_;
  BlockPlan block_;
};

int longest_in_block(int key_bytes, const DeviceLimits& limits) {
  const int run = longest_run(key_bytes);
  const int threads = max_block_threads(key_bytes);
  const bool has_room = shared_bytes_of(1, threads * run + 1, run, item_bytes(key_bytes, true)) <=
                        limits.shared_bytes_per_block;
  return std::min(threads * (has_room ? run : kMergeRun), kMaxShortKeysLength);
}

int cluster_limit(int key_bytes, const DeviceLimits& limits) {
  if (!takes_clusters(key_bytes)) return 1;
  return static_cast<int>(power_of_two_below(std::min(limits.largest_cluster, kMaxCluster)));
}

void plan_one_pass(Plan& plan, const DeviceLimits& limits) {
  // Three tiles would take as many merges as four, in larger blocks.
  const int64_t cluster =
      power_of_two_above(ceil_div(plan.length, longest_in_block(size_of(plan.dtype), limits)));
  plan.block = BlockPlanner(plan, ceil_div(plan.length, cluster), cluster, limits).plan();
}

void plan_merges(Plan& plan, const DeviceLimits& limits) {
  const int key_bytes = size_of(plan.dtype);
  const int64_t cluster =
      std::min(cluster_limit(key_bytes, limits), has_columns(plan) ? kMaxCluster : kRowCluster);
  // A merge in a block costs a quarter of one between blocks, so the tiles are as few as can be.
  const int64_t longest = cluster * max_block_threads(key_bytes) * kMergeRun;
  while (plan.length > longest << plan.merges) ++plan.merges;
  // Then no block of a merge straddles two pairs.
  const int64_t run = round_up(ceil_div(plan.length, int64_t{1} << plan.merges), kMergePiece / 2);
  plan.block = BlockPlanner(plan, run / cluster, cluster, limits).plan();
}

void reserve_workspace(Plan& plan, RadixScratchSize radix_scratch) {
  const bool is_radix = plan.strategy == Strategy::kRadix;
  const int64_t items = plan.length * (is_radix ? plan.group : plan.slices);
  const int key_bytes = plan.group > 1 ? kPositionBytes : size_of(plan.dtype);
  WorkspaceLayout workspace;
  plan.spare_keys_offset = workspace.reserve(items * key_bytes);
  if (plan.group > 1) plan.group_keys_offset = workspace.reserve(items * key_bytes);
  if (plan.has_positions) {
    plan.positions_offsets[0] = workspace.reserve(items * kPositionBytes);
    plan.positions_offsets[1] = workspace.reserve(plan.merges == 1 ? 0 : items * kPositionBytes);
  }
  plan.scratch_bytes = is_radix ? radix_scratch(items, key_bytes) : 0;
  // A slice's indices are written last.
  const View& indices = plan.views[kIndices];
  plan.scratch_is_in_indices = plan.group == 1 && indices.data != nullptr &&
                               indices.positions.steps_by(1) &&
                               plan.scratch_bytes <= plan.length * indices.element_bytes;
  plan.scratch_offset = workspace.reserve(plan.scratch_is_in_indices ? 0 : plan.scratch_bytes);
  plan.workspace_bytes = workspace.bytes();
}

int radix_group(const Plan& plan) {
  const int64_t shortest = has_columns(plan) ? kMaxShortKeysLength + 1 : kMinGroupedRowLength;
  if (size_of(plan.dtype) > 2 || plan.length < shortest) return 1;
  const int64_t most = std::min({std::max(plan.slices / 2, kFreeGroupKeys / plan.length),
                                 kMaxLength / plan.length, int64_t{kMaxRadixGroup}});
  return most > 1 ? static_cast<int>(ceil_div(plan.slices, ceil_div(plan.slices, most))) : 1;
}

// The radix sort takes zeros' signs and NaNs' bits from the source. It sorts a lone slice in the
// output, which saves a pass where slices are long enough to fill the GPU alone.
bool try_radix_sort(Plan& plan) {
  if (plan.is_in_place || !plan.has_positions) return false;
  const bool goes_alone = plan.length >= min_radix_length(size_of(plan.dtype), plan.slices) &&
                          plan.views[kKeys].positions.steps_by(1);
  if (!goes_alone || plan.length < kMinUngroupedLength) plan.group = radix_group(plan);
  if (goes_alone || plan.group > 1) plan.strategy = Strategy::kRadix;
  return plan.strategy == Strategy::kRadix;
}

}  // namespace

bool can_plan(const Problem& problem) {
  return problem.dims.size() <= StridedLayout::kMaxRank || views_of(problem);
}

int longest_in_one_pass(Dtype dtype, const DeviceLimits& limits) {
  return longest_in_block(size_of(dtype), limits) * cluster_limit(size_of(dtype), limits);
}

Plan plan_sort(const Problem& problem, const DeviceLimits& limits, RadixScratchSize radix_scratch) {
  const auto views = views_of(problem);
  if (!views) throw std::runtime_error("gpuops: a sort has too many dims that do not merge");
  Plan plan{
      .strategy = Strategy::kBlock,
      .dtype = problem.dtype,
      .descending = problem.descending,
      .is_in_place = problem.is_in_place,
      .has_positions = (*views)[kIndices].data != nullptr || (*views)[kValues].data != nullptr,
      .slices = 1,
      .length = 1,
      .views = *views};
  for (const Dim& dim : problem.dims) (dim.is_named ? plan.length : plan.slices) *= dim.size;

  if (!try_radix_sort(plan)) {
    if (plan.length <= longest_in_one_pass(plan.dtype, limits)) {
      plan_one_pass(plan, limits);
      return plan;
    }
    plan.strategy = Strategy::kMerges;
    plan_merges(plan, limits);
  }
  reserve_workspace(plan, radix_scratch);
  return plan;
}

PlanSummary summarize(const Plan& plan) {
  if (plan.strategy == Strategy::kRadix) return {"sort", "radix", {}, {{"group", plan.group}}};
  return {"sort",
          plan.strategy == Strategy::kBlock ? "block" : "merges",
          {plan.block.blocks},
          {{"run", plan.block.run}, {"cluster", plan.block.cluster}, {"merges", plan.merges}}};
}

}  // namespace gpuops::sort
