#include "kernels/sort/plan.h"

#include <algorithm>
#include <bit>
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

bool has_columns(const Plan& plan) {
  return is_column_wise(plan.views[kSourceKeys]) || is_column_wise(plan.views[kKeys]);
}

bool are_packed(const Plan& plan, std::span<const View> views) {
  return std::ranges::all_of(views, [&](const View& view) {
    return view.data == nullptr || ((plan.length == 1 || view.positions.steps_by(1)) &&
                                    (plan.slices == 1 || view.slices.steps_by(plan.length)));
  });
}

// For that many slices in a block.
BlockPlan block_of(int64_t tile, int64_t slices, int key_bytes, bool is_packed) {
  const int64_t shortest = is_packed ? 1 : kMinStridedPitch;
  const int64_t pitch =
      tile > kWarpKeys ? round_up(tile, kWarpKeys) : power_of_two_above(std::max(tile, shortest));
  const int64_t runs = round_up(ceil_div(slices * pitch, kRun), kWarpSize);
  const auto threads =
      static_cast<int>(pitch > kWarpKeys ? runs : std::max<int64_t>(runs, kMinBlockThreads));
  const auto array_bytes = [&](int bytes) {
    return static_cast<int>(
        round_up(int64_t{skewed(threads * kRun, bytes)} * bytes, kMaxVectorBytes));
  };
  BlockPlan block{.tile = static_cast<int>(tile),
                  .pitch = static_cast<int>(pitch),
                  .team_threads = static_cast<int>(ceil_div(pitch, kRun)),
                  .slices = static_cast<int>(slices),
                  .threads = threads,
                  .slots_start = array_bytes(std::max(key_bytes, 2))};
  block.offsets_start = block.slots_start + array_bytes(sizeof(uint16_t));
  block.shared_bytes =
      block.offsets_start + (is_packed ? 1 : block.slices) * kSlots * int{sizeof(int64_t)};
  return block;
}

bool fits(const BlockPlan& block, int key_bytes, const DeviceLimits& limits) {
  return block.threads <= max_block_threads(key_bytes) &&
         block.shared_bytes <= limits.shared_bytes_per_block;
}

BlockPlan plan_blocks(const Plan& plan, int64_t tile, const DeviceLimits& limits) {
  const int key_bytes = size_of(plan.dtype);
  const bool is_packed = are_packed(plan, plan.views);
  const auto block_with = [&](int64_t slices) {
    return block_of(tile, std::min(slices, plan.slices), key_bytes, is_packed);
  };
  const int64_t tiles = ceil_div(plan.length, tile);
  int64_t slices = tiles > 1 ? 1 : std::max(kMinBlockThreads * kRun / block_with(1).pitch, 1);
  int64_t fewest = 1;
  if (has_columns(plan)) {
    slices = std::max<int64_t>(slices, kColumnTileBytes / key_bytes);
    fewest = kMinColumnTileBytes / key_bytes;
  }
  const auto leaves_sms_idle = [&] {
    return ceil_div(plan.slices, slices) * tiles < limits.sm_count;
  };
  while (slices > 1 &&
         (!fits(block_with(slices), key_bytes, limits) || (slices > fewest && leaves_sms_idle())))
    slices /= 2;

  BlockPlan block = block_with(slices);
  // Without it a few keys settle anyway, and so do a warp's floats, whatever their range.
  block.sets_ends_apart = block.pitch > (is_floating(plan.dtype) ? kWarpKeys : kRun / 2);
  block.tiles = tiles;
  block.blocks = ceil_div(plan.slices, block.slices) * tiles;
  block.max_shared_bytes = limits.shared_bytes_per_block;
  return block;
}

void plan_merges(Plan& plan, const DeviceLimits& limits) {
  // No block of a merge may straddle two pairs of runs.
  const auto tile_with = [&](int merges) {
    return round_up(ceil_div(plan.length, int64_t{1} << merges), kMergePiece / 2);
  };
  const int longest = longest_in_one_pass(plan.dtype, limits);
  while (tile_with(plan.merges) > longest) ++plan.merges;
  while (tile_with(plan.merges + 1) >= kMinMergedTile &&
         plan.slices << (plan.merges + 1) <= limits.sm_count)
    ++plan.merges;
  plan.block = plan_blocks(plan, tile_with(plan.merges), limits);
}

void reserve_workspace(Plan& plan, RadixScratchSize radix_scratch) {
  const bool is_radix = plan.strategy == Strategy::kRadix;
  // The slices of a group that are sorted one by one share the room of one more.
  const bool shares_spare = plan.group > 1 && !plan.numbers_slices;
  const int64_t items =
      plan.length * (is_radix ? plan.group + (shares_spare ? 1 : 0) : plan.slices);
  const int key_bytes = plan.numbers_slices ? kPositionBytes : size_of(plan.dtype);
  WorkspaceLayout workspace;
  plan.keys_offsets[0] = workspace.reserve(items * key_bytes);
  if (plan.numbers_slices) plan.keys_offsets[1] = workspace.reserve(items * key_bytes);
  if (plan.has_positions) {
    plan.positions_offsets[0] = workspace.reserve(items * kPositionBytes);
    plan.positions_offsets[1] =
        workspace.reserve(plan.merges == 1 || shares_spare ? 0 : items * kPositionBytes);
  }
  plan.scratch_bytes = is_radix ? radix_scratch(shares_spare ? plan.length : items, key_bytes) : 0;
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
  const int64_t affordable = plan.length < kMinApartLength
                                 ? std::max(plan.slices / 2, kFreeGroupKeys / plan.length)
                                 : plan.slices;
  const int64_t most = std::min({affordable, kMaxLength / plan.length, int64_t{kMaxRadixGroup}});
  return most > 1 ? static_cast<int>(ceil_div(plan.slices, ceil_div(plan.slices, most))) : 1;
}

// The radix sort takes NaNs' bits from the source. It sorts a lone slice in the
// output, which saves a pass where slices are long enough to fill the GPU alone.
bool try_radix_sort(Plan& plan) {
  if (plan.is_in_place || !plan.has_positions) return false;
  const bool goes_alone = plan.length >= min_radix_length(size_of(plan.dtype), plan.slices) &&
                          plan.views[kKeys].positions.steps_by(1);
  const bool sorts_apart = plan.length >= kMinApartLength;
  if (!goes_alone || !sorts_apart) plan.group = radix_group(plan);
  plan.numbers_slices = plan.group > 1 && !sorts_apart;
  if (goes_alone || plan.group > 1) plan.strategy = Strategy::kRadix;
  return plan.strategy == Strategy::kRadix;
}

}  // namespace

bool can_plan(const Problem& problem) {
  return problem.dims.size() <= StridedLayout::kMaxRank || views_of(problem);
}

int longest_in_one_pass(Dtype dtype, const DeviceLimits& limits) {
  const int key_bytes = size_of(dtype);
  int tile = max_block_threads(key_bytes) * kRun;
  while (tile > kWarpKeys && !fits(block_of(tile, 1, key_bytes, false), key_bytes, limits))
    tile -= kWarpKeys;
  return tile;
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
      plan.block = plan_blocks(plan, plan.length, limits);
      return plan;
    }
    plan.strategy = Strategy::kMerges;
    plan_merges(plan, limits);
  }
  reserve_workspace(plan, radix_scratch);
  return plan;
}

Walk choose_walk(const Plan& plan, std::span<const View> views) {
  const BlockPlan& block = plan.block;
  if ((block.tiles == 1 || block.slices == 1) && are_packed(plan, views)) return Walk::kPacked;
  const bool has_own_slices =
      block.threads % block.slices == 0 && std::ranges::all_of(views, [&](const View& view) {
        return view.data == nullptr ||
               (view.positions.rank == 1 && (block.slices == 1 || is_column_wise(view)));
      });
  return has_own_slices ? Walk::kOwnSlice : Walk::kAny;
}

PlanSummary summarize(const Plan& plan) {
  if (plan.strategy == Strategy::kRadix) return {"sort", "radix", {}, {{"group", plan.group}}};
  return {"sort",
          plan.strategy == Strategy::kBlock ? "block" : "merges",
          {plan.block.blocks},
          {{"team_threads", plan.block.team_threads},
           {"slices", plan.block.slices},
           {"merges", plan.merges}}};
}

}  // namespace gpuops::sort
