#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/sort/plan.h"
#include "kernels/sort/tuning.h"
#include "support.h"

namespace gpuops::sort {
namespace {

constexpr DeviceLimits kSmallGpu{.sm_count = 20};
constexpr Dtype kKeyOfEachSize[] = {Dtype::kInt8, Dtype::kBFloat16, Dtype::kFloat32, Dtype::kInt64};

char memory[kSlots];

// Stands in for CUB.
int64_t scratch_bytes(int64_t length, int /*key_bytes*/) { return length / 2 + (1 << 20); }

// Contiguous rows or columns, sorted with indices, with values, or in place as keys alone.
struct Call {
  Dtype dtype;
  int64_t length;
  int64_t slices = 3;
  bool columns = false;
  bool keys_alone = false;
  bool by_key = false;
};

Plan plan_of(const Call& call, const DeviceLimits& limits = kH100) {
  Problem problem{.dtype = call.dtype, .is_in_place = call.keys_alone};
  problem.operands[kSourceKeys] = {memory, size_of(call.dtype)};
  problem.operands[kKeys] = {memory + (call.keys_alone ? 0 : kKeys), size_of(call.dtype)};
  if (call.by_key) {
    for (const Slot slot : {kSourceValues, kValues}) problem.operands[slot] = {memory + slot, 1};
  } else if (!call.keys_alone) {
    problem.operands[kIndices] = {memory + kIndices, sizeof(int64_t)};
  }
  Dim outer{.size = call.slices};
  Dim inner{.size = call.length, .is_named = true};
  if (call.columns) std::swap(outer, inner);
  outer.strides.fill(inner.size);
  inner.strides.fill(1);
  problem.dims = {outer, inner};
  return plan_sort(problem, limits, scratch_bytes);
}

// tests/sort/test_thresholds.py runs the kernels on both sides of the same values.
TEST(SortPlan, Thresholds) {
  for (const Dtype dtype : kKeyOfEachSize) {
    const int bytes = size_of(dtype);
    const int64_t longest = 65'536 / std::max(bytes, 2);
    EXPECT_EQ(longest_in_one_pass(dtype, kH100), longest);
    EXPECT_EQ(plan_of({dtype, longest}).strategy, Strategy::kBlock);
    EXPECT_EQ(plan_of({dtype, longest + 1}).strategy, Strategy::kMerges);
    for (int merges = 1; merges < 5; ++merges) {
      for (const int over : {0, 1}) {
        const Call call{.dtype = dtype,
                        .length = (longest << merges) + over,
                        .slices = 200,
                        .keys_alone = true};
        EXPECT_EQ(plan_of(call).merges, merges + over);
      }
    }
    const int64_t lone = bytes <= 2 ? 32'768 / bytes + 1 : bytes << 17;
    const int64_t huge = bytes <= 2 ? 4 * longest + 1 : int64_t{3} * bytes << 17;
    EXPECT_NE(plan_of({dtype, lone - 1, 1}).strategy, Strategy::kRadix);
    EXPECT_EQ(plan_of({dtype, lone, 1}).strategy, Strategy::kRadix);
    EXPECT_EQ(plan_of({dtype, huge - 1}).strategy, Strategy::kMerges);
    EXPECT_EQ(plan_of({dtype, huge}).strategy, Strategy::kRadix);
    EXPECT_EQ(plan_of({.dtype = dtype, .length = huge, .columns = true}).group,
              (bytes <= 2 ? 3 : 1));
    EXPECT_GT(plan_of({.dtype = dtype, .length = huge, .keys_alone = true}).merges, 0);
  }
}

TEST(SortPlan, FewSlicesAreSpreadOverTheGpu) {
  EXPECT_EQ(plan_of({Dtype::kFloat32, 100, 132}).block.blocks, 132);
  EXPECT_EQ(plan_of({Dtype::kFloat32, 65'536, 200}).block.tile, 16'384);
  EXPECT_EQ(plan_of({Dtype::kFloat32, 65'536, 2}).block.tile, kMinMergedTile);
}

TEST(SortPlan, TallColumnsOfShortKeysAreReadTogether) {
  const auto plan_for = [](int64_t length) { return plan_of({Dtype::kBFloat16, length, 6, true}); };
  EXPECT_TRUE(plan_for((1 << 21) - 1).numbers_slices);
  EXPECT_FALSE(plan_for(1 << 21).numbers_slices);
  EXPECT_EQ(plan_for(1 << 21).group, 6);
}

TEST(SortPlan, RadixScratchIsWhatCubAsksFor) {
  const Plan plan = plan_of({Dtype::kBFloat16, 32'769, 1});
  EXPECT_EQ(plan.scratch_bytes, scratch_bytes(32'769, 2));
  EXPECT_FALSE(plan.scratch_is_in_indices);
}

void expect_sound_blocks(const Plan& plan, const DeviceLimits& limits) {
  const BlockPlan& block = plan.block;
  const int bytes = std::max(size_of(plan.dtype), 2);
  EXPECT_EQ(block.threads % kWarpSize, 0);
  EXPECT_LE(block.threads, max_block_threads(bytes));
  EXPECT_GE(block.slices, 1);
  EXPECT_LE(block.tile, block.pitch);
  EXPECT_LE(block.slices * block.pitch, block.threads * kRun);
  EXPECT_EQ(block.team_threads, std::max(block.pitch / kRun, 1));
  if (block.team_threads > kWarpSize) {
    EXPECT_EQ(block.pitch % kWarpKeys, 0);
    EXPECT_EQ(block.slices * block.team_threads, block.threads);
  } else {
    EXPECT_EQ(block.pitch, power_of_two_above(block.pitch));
  }
  const int last_slot = block.threads * kRun - 1;
  EXPECT_LT(skewed(last_slot, bytes) * bytes, block.slots_start);
  EXPECT_LT(block.slots_start + skewed(last_slot, 2) * 2, block.offsets_start);
  const bool has_offsets = choose_walk(plan, plan.views) != Walk::kPacked;
  EXPECT_GE(block.shared_bytes,
            block.offsets_start + (has_offsets ? block.slices * kSlots * 8 : 0));
  EXPECT_LE(block.shared_bytes, block.max_shared_bytes);
  EXPECT_LE(block.max_shared_bytes, limits.shared_bytes_per_block);
  EXPECT_EQ(block.tiles, ceil_div(plan.length, block.tile));
  EXPECT_EQ(block.blocks, ceil_div(plan.slices, block.slices) * block.tiles);
  EXPECT_LE(block.tiles, int64_t{1} << plan.merges);
  if (plan.merges > 0) {
    EXPECT_EQ(2 * block.tile % kMergePiece, 0);
  }
}

void expect_sound_workspace(const Plan& plan) {
  const bool shares_spare = plan.group > 1 && !plan.numbers_slices;
  const int64_t keys =
      plan.length *
      (plan.strategy == Strategy::kRadix ? plan.group + (shares_spare ? 1 : 0) : plan.slices);
  int64_t end = plan.keys_offsets[0] + keys * (plan.numbers_slices ? 4 : size_of(plan.dtype));
  if (plan.numbers_slices) {
    EXPECT_GE(plan.keys_offsets[1], end);
    end = plan.keys_offsets[1] + 4 * keys;
  }
  const int arrays = !plan.has_positions ? 0 : (plan.merges == 1 ? 1 : 2);
  for (int array = 0; array < (shares_spare ? 1 : arrays); ++array) {
    EXPECT_GE(plan.positions_offsets[array], end);
    end = plan.positions_offsets[array] + 4 * keys;
  }
  EXPECT_GE(plan.scratch_offset, end);
  if (plan.scratch_is_in_indices) {
    EXPECT_LE(plan.scratch_bytes, keys * plan.views[kIndices].element_bytes);
  } else {
    EXPECT_GE(plan.workspace_bytes, plan.scratch_offset + plan.scratch_bytes);
  }
  const int64_t item_bytes = size_of(plan.dtype) + plan.views[kValues].element_bytes + arrays * 4;
  EXPECT_LE(plan.workspace_bytes, plan.length * plan.slices * item_bytes + 16'000'000);
}

void expect_sound(const Call& call) {
  SCOPED_TRACE(std::to_string(call.slices) + (call.columns ? " columns of " : " rows of ") +
               std::to_string(call.length) + " x " + std::to_string(size_of(call.dtype)));
  for (const DeviceLimits& limits : {kH100, kSmallGpu}) {
    const Plan plan = plan_of(call, limits);
    EXPECT_EQ(plan.length, call.length);
    EXPECT_EQ(plan.slices, call.slices);
    EXPECT_NE(plan.has_positions, call.keys_alone);
    if (plan.strategy != Strategy::kRadix) expect_sound_blocks(plan, limits);
    if (plan.strategy != Strategy::kBlock) expect_sound_workspace(plan);
  }
  if (call.length * size_of(call.dtype) <= 32 << 10) {
    EXPECT_EQ(plan_of(call).workspace_bytes, 0);
  }
}

TEST(SortPlan, EveryPlanIsSound) {
  for (const Dtype dtype : kKeyOfEachSize) {
    const auto expect_sound_calls = [&](int64_t length) {
      for (const int64_t slices : {1, 2, 3, 1000}) {
        for (const bool columns : {false, true}) {
          expect_sound({dtype, length, slices, columns, false});
          expect_sound({dtype, length, slices, columns, true});
          expect_sound({dtype, length, slices, columns, false, true});
        }
      }
    };
    for (int64_t length = 1; length < kMaxLength; length += 1 + length / 500) {
      expect_sound_calls(length);
      if (HasFailure()) return;
    }
    expect_sound_calls(longest_in_one_pass(dtype, kH100));
    expect_sound_calls(longest_in_one_pass(dtype, kSmallGpu));
    expect_sound_calls(kMaxLength);
  }
}

}  // namespace
}  // namespace gpuops::sort
