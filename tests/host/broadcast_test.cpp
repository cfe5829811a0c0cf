#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/broadcast/gradient_plan.h"
#include "kernels/broadcast/plan.h"
#include "kernels/broadcast/tuning.h"
#include "support.h"

namespace gpuops::broadcast {
namespace {

using Shape = std::vector<int64_t>;

// A call on contiguous operands of one rank. Bit i of `reduced` says whether dim i is.
struct Call {
  Shape lhs;
  Shape rhs;
  unsigned reduced = 0;
  Op op = Op::kMul;
  Dtype dtype = Dtype::kFloat32;
  Shape weight;

  [[nodiscard]] Problem forward() const { return with_inputs_and({{kOut, out()}}); }

  [[nodiscard]] Problem backward() const {
    return with_inputs_and(
        {{kGrad, out()}, {kLhsGrad, lhs}, {kRhsGrad, rhs}, {kWeightGrad, weight}});
  }

 private:
  [[nodiscard]] int64_t size(size_t dim) const {
    return std::max({lhs[dim], rhs[dim], weight.empty() ? 1 : weight[dim]});
  }

  [[nodiscard]] Shape out() const {
    Shape shape;
    for (size_t i = 0; i < lhs.size(); ++i) shape.push_back((reduced >> i & 1) != 0 ? 1 : size(i));
    return shape;
  }

  [[nodiscard]] Problem with_inputs_and(std::vector<std::pair<Slot, Shape>> tensors) const {
    alignas(kMaxVectorBytes) static char never_read;
    tensors.insert(tensors.end(), {{kLhs, lhs}, {kRhs, rhs}, {kWeight, weight}});
    Problem problem{op, dtype == Dtype::kFloat64 ? dtype : Dtype::kFloat32};
    for (size_t i = 0; i < lhs.size(); ++i) problem.dims.push_back({size(i)});
    for (const auto& [slot, shape] : tensors) {
      problem.operands[slot] = {shape.empty() ? nullptr : &never_read, dtype};
      int64_t stride = 1;
      for (size_t i = shape.size(); i-- > 0; stride *= shape[i]) {
        problem.dims[i].strides[slot] = shape[i] == 1 ? 0 : stride;
      }
    }
    return problem;
  }
};

Call pairwise(int64_t rows, int64_t columns, int64_t depth, Op op = Op::kMul) {
  return {{rows, 1, depth}, {1, columns, depth}, 0b100, op};
}
Call product(int64_t batch, int64_t rows, int64_t depth, int64_t columns) {
  return {{batch, rows, depth, 1}, {batch, 1, depth, columns}, 0b100};
}
Call rows(int64_t outputs, int64_t length) { return {{outputs, length}, {1, length}, 0b10}; }
Call columns(int64_t length, int64_t outputs) { return {{length, outputs}, {length, 1}, 0b01}; }

std::string describe(const TileGrid& grid) {
  if (grid.shape == TileShape::kShallow) return "shallow";
  return std::string(grid.shape == TileShape::kNarrow ? "narrow" : "wide") +
         (grid.splits > 1 ? " split" : "") + (grid.stages > 1 ? " staged" : "");
}

// A letter for each gradient: Keep, along a Row or down a Column.
std::string describe(const Sweep& sweep) {
  std::string folds;
  for (const Fold fold : sweep.folds) folds += "-KRC"[static_cast<int>(fold)];
  return folds + (sweep.has_quads ? "" : " gathered") + (sweep.plain_dtype ? "" : " general");
}

std::string forward_of(const Call& call, const Reduction& reduction = {Reducer::kSum}) {
  const ReducePlan plan = plan_reduce(call.forward(), reduction, kH100);
  if (const auto* tiles = std::get_if<Tiles>(&plan.first_stage)) return describe(tiles->grid);
  const auto& streams = std::get<Streams>(plan.first_stage);
  return std::string(streams.is_rows ? "rows" : "columns") + (streams.splits > 1 ? " split" : "");
}

// The passes, with a plus for each gradient that the reduction engine finishes.
std::string backward_of(const Call& call) {
  std::string text;
  for (const Pass& pass : plan_gradients(call.backward(), {}, kH100).passes) {
    const auto* sweep = std::get_if<Sweep>(&pass.kernel);
    text += text.empty() ? "" : ", ";
    text += sweep ? describe(*sweep) : describe(std::get<GradientTiles>(pass.kernel).tiles.grid);
    text.append(pass.finishes.size(), '+');
  }
  return text;
}

TEST(BroadcastPlan, ForwardThresholds) {
  EXPECT_EQ(forward_of(pairwise(16, 16, 17)), "wide");
  EXPECT_EQ(forward_of(pairwise(16, 15, 17)), "rows");
  EXPECT_EQ(forward_of(pairwise(15, 16, 17)), "rows");
  EXPECT_EQ(forward_of(pairwise(127, 16, 17)), "wide");
  EXPECT_EQ(forward_of(pairwise(128, 16, 17)), "narrow");
  EXPECT_EQ(forward_of(pairwise(128, 17, 17)), "wide");
  EXPECT_EQ(forward_of(pairwise(2, 128, 17)), "narrow");
  EXPECT_EQ(forward_of(pairwise(2, 127, 17)), "rows");
  EXPECT_EQ(forward_of(pairwise(128, 1, 17)), "rows");
  EXPECT_EQ(forward_of(pairwise(20, 18, 32)), "wide");
  EXPECT_EQ(forward_of(pairwise(20, 18, 33)), "wide split");
  EXPECT_EQ(forward_of(product(263, 16, 200, 16)), "wide split staged");
  EXPECT_EQ(forward_of(product(264, 16, 200, 16)), "wide staged");
  EXPECT_EQ(forward_of(rows(3, 1024)), "rows");
  EXPECT_EQ(forward_of(rows(3, 1025)), "rows split");
  EXPECT_EQ(forward_of(columns(16, 24)), "columns");
  EXPECT_EQ(forward_of(columns(17, 24)), "columns split");
}

TEST(BroadcastPlan, ShallowSums) {
  EXPECT_EQ(forward_of(pairwise(17, 64, 8)), "shallow");
  EXPECT_EQ(forward_of(pairwise(17, 64, 9)), "wide");
  EXPECT_EQ(forward_of(pairwise(17, 63, 8)), "wide");
  EXPECT_EQ(forward_of(pairwise(16, 64, 8)), "wide");
  EXPECT_EQ(forward_of(product(3, 33, 7, 65), {Reducer::kMean}), "shallow");
  EXPECT_EQ(forward_of(pairwise(17, 64, 8), {Reducer::kMax}), "wide");
  EXPECT_EQ(forward_of(pairwise(17, 64, 8), {.reducer = Reducer::kSum, .adds_to_out = true}),
            "wide");
}

TEST(BroadcastPlan, ALaneTakesARunOfARow) {
  const auto lanes_for = [](int64_t length) {
    const ReducePlan plan = plan_reduce(rows(9, length).forward(), {Reducer::kSum}, kH100);
    return std::get<Streams>(plan.first_stage).lanes;
  };
  EXPECT_EQ(lanes_for(32), 1);
  EXPECT_EQ(lanes_for(33), 2);
  EXPECT_EQ(lanes_for(512), 16);
  EXPECT_EQ(lanes_for(513), 32);
}

TEST(BroadcastPlan, WhichCallsHaveKernelsForTheirDtype) {
  Call call{{9, 20}, {1, 20}, 0, Op::kMul, Dtype::kFloat16};
  EXPECT_EQ(plan_map(call.forward(), /*adds_to_out=*/false).plain_dtype, call.dtype);
  EXPECT_EQ(plan_reduce(call.forward(), {Reducer::kSum}, kH100).common_dtype, call.dtype);
  EXPECT_FALSE(plan_map(call.forward(), /*adds_to_out=*/true).plain_dtype);
  EXPECT_FALSE(plan_map(Call{{3}, {1}}.forward(), /*adds_to_out=*/false).plain_dtype);
  EXPECT_TRUE(
      plan_map(Call{{9, 21}, {1, 21}}.forward(), /*adds_to_out=*/false).plain_dtype.has_value());

  Problem mixed = call.forward();
  mixed.operands[kRhs].dtype = Dtype::kFloat32;
  EXPECT_FALSE(plan_map(mixed, /*adds_to_out=*/false).plain_dtype);
  EXPECT_FALSE(plan_reduce(mixed, {Reducer::kSum}, kH100).common_dtype);

  call.dtype = Dtype::kFloat64;
  EXPECT_FALSE(plan_map(call.forward(), /*adds_to_out=*/false).plain_dtype);
  EXPECT_TRUE(backward_of(call).ends_with("general"));
}

TEST(BroadcastPlan, WhatTilesCannotTake) {
  Call weighted = pairwise(64, 64, 32);
  weighted.weight = {1, 1, 32};
  Call wide = pairwise(64, 64, 32);
  wide.dtype = Dtype::kFloat64;
  for (const Call& call : {weighted, wide, pairwise(64, 64, 32, Op::kDiv)}) {
    EXPECT_EQ(forward_of(call), "rows");
  }
}

// tests/broadcast relies on these shapes to reach each kernel.
TEST(BroadcastPlan, GradientPaths) {
  EXPECT_EQ(backward_of(pairwise(16, 70, 16)), "wide split+, wide");
  EXPECT_EQ(backward_of(pairwise(130, 70, 3)), "narrow split+, -C- gathered");
  EXPECT_EQ(backward_of({{9, 20}, {9, 20}}), "KK-");
  EXPECT_EQ(backward_of({{9, 21}, {9, 21}}), "KK- gathered");
  EXPECT_EQ(backward_of({{9, 40}, {9, 1}}), "KR-");
  EXPECT_EQ(backward_of({{5, 600}, {5, 1}}), "KR-");
  EXPECT_EQ(backward_of({{5, 6000}, {5, 1}}), "KR-+");
  EXPECT_EQ(backward_of({{50, 24}, {1, 24}}), "KC-");
  EXPECT_EQ(backward_of({{50, 23}, {1, 23}}), "KC- gathered");
  EXPECT_EQ(backward_of({{150, 256}, {1, 256}}), "KC-+");
  EXPECT_EQ(backward_of({{40, 3, 12}, {1, 3, 1}}), "KC-+");
  EXPECT_EQ(backward_of({{5, 3, 7, 12}, {1, 3, 1, 12}}), "KC- general");
  EXPECT_EQ(backward_of({{3, 7, 12}, {1, 7, 1}}), "KR- general+");
  EXPECT_EQ(backward_of({{3, 8, 12}, {1, 8, 1}}), "KR-+");
  EXPECT_EQ(backward_of({{2, 45, 1}, {2, 1, 300}}), "RC-+");
  EXPECT_EQ(backward_of(pairwise(300, 200, 128, Op::kDiv)), "C--+, -C-+");
  // Sums along rows of two would leave too many partials.
  const Call frugal{{1, 4'000'000, 1}, {2, 1, 2}};
  EXPECT_EQ(backward_of(frugal), "C-- gathered general, -C- gathered+");
  EXPECT_EQ(backward_of(product(270, 40, 17, 70)), "wide staged, wide staged");
  EXPECT_EQ(backward_of(pairwise(3000, 3000, 3)), "narrow split staged+, narrow split staged+");
}

TEST(BroadcastPlan, BenchmarkedBroadcastsReadGradOnce) {
  constexpr Dtype kHalf = Dtype::kBFloat16;
  const std::vector<Call> calls{
      {{32768, 4096}, {1, 4096}, 0, Op::kMul, kHalf},
      {{32768, 4096}, {32768, 1}, 0, Op::kDiv, kHalf},
      {{256, 256, 28, 28}, {256, 256, 1, 1}, 0, Op::kMul, kHalf},
      {{32, 16, 512, 512}, {1, 16, 512, 512}, 0, Op::kAdd, kHalf},
      {{64, 1024, 1}, {64, 1, 1024}},
      {{16384, 4096}, {1, 4096}, 0, Op::kMaximum},
  };
  for (const Call& call : calls) {
    SCOPED_TRACE(backward_of(call));
    const GradientPlan plan = plan_gradients(call.backward(), {}, kH100);
    const auto* sweep = std::get_if<Sweep>(&plan.passes[0].kernel);
    EXPECT_EQ(plan.passes.size(), 1);
    EXPECT_TRUE(sweep);
    EXPECT_TRUE(sweep->has_quads);
    EXPECT_TRUE(sweep->plain_dtype);
    const MapPlan map = plan_map(call.forward(), /*adds_to_out=*/false);
    EXPECT_EQ(map.plain_dtype, call.dtype);
    for (const Walk& walk : {map.lhs, map.rhs, map.out}) {
      EXPECT_NE(walk.access, Access::kGather);
    }
  }
}

TEST(BroadcastPlan, BenchmarkedReductions) {
  EXPECT_EQ(forward_of(pairwise(2048, 2048, 128)), "wide staged");
  EXPECT_EQ(forward_of(pairwise(8192, 8192, 3)), "shallow");
  EXPECT_EQ(forward_of(product(256, 128, 128, 128)), "wide staged");
  EXPECT_EQ(forward_of({{65536, 1, 128}, {65536, 16, 128}, 0b100}), "rows");
  EXPECT_EQ(backward_of(pairwise(2048, 2048, 128)), "wide split staged+, wide split staged+");
  EXPECT_EQ(backward_of(pairwise(8192, 8192, 3)), "narrow split staged+, narrow split staged+");
  EXPECT_EQ(backward_of(product(256, 128, 128, 128)), "wide staged, wide staged");
  EXPECT_EQ(backward_of({{65536, 1, 128}, {65536, 16, 128}, 0b100}), "CK-");
}

TEST(BroadcastPlan, TooManyDims) {
  Call call;
  for (int dim = 0; dim <= kMaxDims; ++dim) {
    call.lhs.push_back(1 + dim % 2);
    call.rhs.push_back(2 - dim % 2);
  }
  std::string message;
  try {
    plan_map(call.forward(), /*adds_to_out=*/false);
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  EXPECT_NE(message.find("more than 12 dims"), std::string::npos);
}

// What is left of the promised peak, twice the tensors plus 64 MB, once they are counted.
int64_t allowed_workspace(const Problem& problem) {
  int64_t bytes = 64'000'000;
  for (int slot = 0; slot < kSlots; ++slot) {
    int64_t count = problem.operands[slot].data ? 1 : 0;
    for (const Dim& dim : problem.dims) count *= dim.strides[slot] != 0 ? dim.size : 1;
    bytes += count * size_of(problem.operands[slot].dtype);
  }
  return bytes;
}

bool splits_cover(int64_t splits, int64_t chunk, int64_t length) {
  return (splits - 1) * chunk < length && length <= splits * chunk;
}

void check(const Tiles& tiles) {
  EXPECT_TRUE(tiles.grid.shape != TileShape::kShallow || tiles.depth <= kMaxShallowDepth);
  EXPECT_TRUE(is_power_of_two(tiles.grid.stages));
  EXPECT_LE(tiles.grid.stages, 1 << kStackLevels);
  EXPECT_TRUE(splits_cover(tiles.grid.splits, tiles.grid.stages * kTileDepth, tiles.depth));
}

void check(const GradientTiles& gradient) { check(gradient.tiles); }

void check(const Streams& streams) {
  EXPECT_TRUE(is_power_of_two(streams.chunk));
  EXPECT_TRUE(is_power_of_two(streams.lanes));
  EXPECT_TRUE(splits_cover(streams.splits, streams.chunk, streams.length));
  // Groups that share a warp have no stack.
  if (streams.is_rows && streams.lanes < kWarpSize) {
    EXPECT_LE(streams.length, int64_t{streams.lanes} * kRowRun);
  }
}

TEST(BroadcastPlan, TeamsWalkLongRows) {
  const auto vector_for = [](int64_t columns, Dtype dtype) {
    const Call call{{1000, columns}, {1000, 1}, 0, Op::kMul, dtype};
    return std::get<Sweep>(plan_gradients(call.backward(), {}, kH100).passes[0].kernel).row_vector;
  };
  EXPECT_EQ(vector_for(60, Dtype::kFloat32), 0);
  EXPECT_EQ(vector_for(64, Dtype::kFloat32), 4);
  EXPECT_EQ(vector_for(127, Dtype::kFloat32), 0);
  EXPECT_EQ(vector_for(129, Dtype::kFloat32), 1);
  EXPECT_EQ(vector_for(128, Dtype::kBFloat16), 8);
  EXPECT_EQ(vector_for(132, Dtype::kBFloat16), 4);
  EXPECT_EQ(vector_for(128, Dtype::kFloat64), 0);
}

void check(const Sweep& sweep) {
  EXPECT_TRUE(!sweep.plain_dtype || sweep.row_layout.rank == 1);
  EXPECT_TRUE(is_power_of_two(sweep.lanes));
  EXPECT_TRUE(is_power_of_two(sweep.row_teams));
  EXPECT_LE(sweep.lanes, kWarpSize);
  EXPECT_LE(sweep.lanes * sweep.row_teams, kBlockThreads);
  EXPECT_TRUE(splits_cover(sweep.splits, int64_t{sweep.chunk} * sweep.row_teams, sweep.rows));
  EXPECT_TRUE(splits_cover(sweep.column_tiles, sweep.tile_columns, sweep.columns));
  EXPECT_EQ(sweep.tile_columns % (sweep.lanes * std::max(sweep.row_vector, 1)), 0);
  EXPECT_EQ(sweep.columns % std::max(sweep.row_vector, 1), 0);
}

Call random_call(std::mt19937& random) {
  const auto pick = [&]<typename T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Call call{.op = pick({Op::kAdd, Op::kMul, Op::kDiv}),
            .dtype = pick({Dtype::kBFloat16, Dtype::kFloat32, Dtype::kFloat64})};
  const bool has_weight = random() % 4 == 0;
  const unsigned rank = 1 + random() % 4;
  for (int64_t terms = 1; call.lhs.size() < rank;) {
    int64_t size = pick({2, 3, 8, 17, 64, 130, 1000, 4096, 70'001, 3'000'000});
    if (terms * size > int64_t{1} << 36) size = 1;
    terms *= size;
    for (Shape* shape : {&call.lhs, &call.rhs}) shape->push_back(random() % 3 == 0 ? 1 : size);
    if (has_weight) call.weight.push_back(random() % 2 == 0 ? 1 : size);
  }
  call.reduced = random() % (1U << rank);
  return call;
}

std::string describe(const Call& call) {
  std::string text = "reducing " + std::to_string(call.reduced);
  for (const Shape& shape : {call.lhs, call.rhs, call.weight}) {
    text += " |";
    for (const int64_t size : shape) text += " " + std::to_string(size);
  }
  return text;
}

TEST(BroadcastPlan, AnyPlanCoversItsTermsInBoundedMemory) {
  std::mt19937 random(0);  // NOLINT(*-random-generator-seed): the cases should repeat
  const auto check_kernel = [](const auto& kernel) { check(kernel); };
  for (int i = 0; i < 20'000; ++i) {
    const Call call = random_call(random);
    SCOPED_TRACE(describe(call));
    for (const Reducer reducer : {Reducer::kSum, Reducer::kLogSumExp, Reducer::kArgMax}) {
      const ReducePlan plan = plan_reduce(call.forward(), {reducer}, kH100);
      EXPECT_LE(plan.workspace_bytes, allowed_workspace(call.forward()));
      std::visit(check_kernel, plan.first_stage);
    }
    const GradientPlan plan = plan_gradients(call.backward(), {}, kH100);
    EXPECT_LE(plan.workspace_bytes, allowed_workspace(call.backward()));
    for (const Pass& pass : plan.passes) std::visit(check_kernel, pass.kernel);
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace gpuops::broadcast
