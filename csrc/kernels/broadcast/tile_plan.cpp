#include "kernels/broadcast/tile_plan.h"

#include <algorithm>

#include "kernels/broadcast/tuning.h"

namespace gpuops::broadcast {
namespace {

bool is_narrow(const Product& product) {
  return product.columns.size <= kMaxNarrowColumns && product.rows.size >= kMinNarrowTileRows;
}

}  // namespace

bool can_tile(const Problem& problem) {
  return problem.arithmetic == Dtype::kFloat32 && problem.op != Op::kDiv &&
         problem.operands[kWeight].data == nullptr;
}

bool is_worth_tiling(const Product& product) {
  if (product.columns.size == 1 || product.depth.size == 1) return false;
  return is_narrow(product) ||
         std::min(product.rows.size, product.columns.size) >= kMinWideTileRows;
}

TileGrid plan_tile_grid(const Product& product, bool has_paired_state, const DeviceLimits& limits) {
  TileGrid grid{.shape = is_narrow(product) ? TileShape::kNarrow : TileShape::kWide};
  const int64_t lanes = is_narrow(product) ? 1 : kWideTileLanes;
  const int64_t rows =
      kBlockThreads / lanes * tile_rows_per_thread(is_narrow(product), has_paired_state);
  grid.row_tiles = ceil_div(product.rows.size, rows);
  grid.column_tiles = ceil_div(product.columns.size, lanes * kQuad);

  const int64_t tiles = grid.row_tiles * grid.column_tiles * elements(product.batch);
  const int64_t wave = int64_t{limits.sm_count} * kTileBlocksPerSm;
  // Long products are split until they fill one wave. More would only add set-up and partials.
  const int64_t wanted_splits = ceil_div(wave, tiles);
  const int64_t all_stages = ceil_div(product.depth.size, kTileDepth);
  grid.stages =
      std::min(power_of_two_above(ceil_div(all_stages, wanted_splits)), int64_t{1} << kStackLevels);
  grid.splits = ceil_div(all_stages, grid.stages);
  grid.blocks = tiles * grid.splits;
  return grid;
}

bool is_shallow(const Product& product) {
  return product.depth.size <= kMaxShallowDepth && product.columns.size >= kMinShallowColumns;
}

TileGrid plan_shallow_grid(const Product& product) {
  const int64_t row_tiles = ceil_div(product.rows.size, kBlockThreads);
  const int64_t column_tiles = ceil_div(product.columns.size, int64_t{kWarpSize} * kQuad);
  return {.shape = TileShape::kShallow,
          .row_tiles = row_tiles,
          .column_tiles = column_tiles,
          .stages = 1,
          .splits = 1,
          .blocks = row_tiles * column_tiles * elements(product.batch)};
}

Panel panel_of(const Problem& problem, Slot slot, const Dim& width, const Dim& depth) {
  return {.slot = slot,
          .operand = problem.operands[slot],
          .width_stride = width.strides[slot],
          .depth_stride = depth.strides[slot],
          .is_negated = problem.op == Op::kSub && slot == kRhs};
}

Tiles tiles_of(const Problem& problem, const Product& product, const TileGrid& grid, Slot of_rows,
               Slot of_columns, Slot out) {
  return {.op = problem.op == Op::kSub ? Op::kAdd : problem.op,
          .grid = grid,
          .rows = product.rows.size,
          .columns = product.columns.size,
          .depth = product.depth.size,
          .batch = joint_layout(product.batch),
          .row_panel = panel_of(problem, of_rows, product.rows, product.depth),
          .column_panel = panel_of(problem, of_columns, product.columns, product.depth),
          .out = out,
          .out_row_stride = product.rows.strides[out],
          .out_column_stride = product.columns.strides[out]};
}

}  // namespace gpuops::broadcast
