// Plans a call as a batch of matrix products, out[row, column] = reduce over depth, in which
// each panel is reused along the dim that it lacks. Pure host code.
#pragma once

#include "kernels/broadcast/dims.h"
#include "kernels/common/device_limits.h"

namespace gpuops::broadcast {

struct Product {
  Dim rows;
  Dim columns;
  Dim depth;
  Dims batch;
};

// Whether the panels are reused enough.
bool is_worth_tiling(const Product& product);

enum class TileShape : uint8_t {
  kWide,
  kNarrow,   // four columns
  kShallow,  // the whole depth fits in registers
};

struct TileGrid {
  TileShape shape;
  int64_t row_tiles;
  int64_t column_tiles;
  int64_t stages;  // of kTileDepth, for each block; a power of two
  int64_t splits;
  int64_t blocks;
};

TileGrid plan_tile_grid(const Product& product, bool has_paired_state, const DeviceLimits& limits);

bool is_shallow(const Product& product);
TileGrid plan_shallow_grid(const Product& product);

// An operand of a product. It steps by `width_stride` along the rows or the columns.
struct Panel {
  Slot slot;
  Operand operand;
  int64_t width_stride;
  int64_t depth_stride;
  bool is_negated = false;  // a difference is a sum with a negated rhs, which spares an instance
};

// The argument of both tiled kernels.
struct Tiles {
  Op op;  // never kSub or kDiv, so the operands commute
  TileGrid grid;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  JointLayout batch;
  Panel row_panel;
  Panel column_panel;
  Slot out;
  int64_t out_row_stride;
  int64_t out_column_stride;
};

Panel panel_of(const Problem& problem, Slot slot, const Dim& width, const Dim& depth);

Tiles tiles_of(const Problem& problem, const Product& product, const TileGrid& grid, Slot of_rows,
               Slot of_columns, Slot out);

// Everything but the shape that tiles need.
bool can_tile(const Problem& problem);

}  // namespace gpuops::broadcast
