// Finds a warp's pieces in the input, and brings them into shared memory.
#pragma once

#include "kernels/reduce/piece.cuh"
#include "kernels/reduce/plan.h"

namespace gpuops::reduce {

// One for each lane, and one for what follows the last of adjacent pieces.
using Slots = uint4[kWarpSize + 1][kSlotWords];

struct Piece {
  int64_t first;   // its first element's index among those of the output
  int64_t offset;  // and that element's place, if the piece is contiguous
  int count;
  bool is_contiguous;
};

// kIsOneRun says that an output's elements are all adjacent in memory.
template <typename In, bool kIsOneRun>
__device__ Piece locate_piece(const Shape& shape, const RowsPlan& plan, int64_t number) {
  constexpr int64_t kElements = kPieceBytes / sizeof(In);
  if (number >= plan.pieces) return {.count = 0, .is_contiguous = true};
  const int64_t first = number * kElements;
  const int count = min(shape.length - first, kElements);
  if constexpr (kIsOneRun) return {first, first, count, true};

  const StridedLayout& reduced = shape.reduced;
  const auto [run_length, stride] = reduced.dims[0];
  const bool is_padded = plan.pieces_per_run > 0;
  const int64_t run =
      divide(is_padded ? number : first, is_padded ? plan.pieces_per_run : run_length);
  const int64_t start = first - run * (is_padded ? plan.pieces_per_run * kElements : run_length);
  const int64_t index = run * run_length + start;
  const int64_t offset =
      reduced.rank == 2 ? run * reduced.dims[1].stride + start : reduced.offset_of(index);
  const int left_in_run = min(run_length - start, kElements);
  return {index, offset, is_padded ? left_in_run : count,
          stride == 1 && (is_padded || count <= left_in_run)};
}

// Pieces that are not contiguous are fetched element by element, each by the whole warp, and
// several at a time to have loads in flight.
template <typename In>
__device__ void gather_pieces(const In* row, const Piece& piece, const Shape& shape, Slots& slots) {
  constexpr int kLoadsPerPiece = ceil_div(kPieceBytes / sizeof(In), kWarpSize);
  constexpr int kLoads = sizeof(In) == 8 ? 4 : 8;
  constexpr int kSlotElements = sizeof(slots[0]) / sizeof(In);
  const int lane = threadIdx.x % kWarpSize;
  unsigned waiting = __ballot_sync(~0U, !piece.is_contiguous);
#pragma unroll 1
  while (waiting != 0) {
    Packed<In, 1> loaded[kLoads];
    int places[kLoads];  // in the slots, or -1
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      places[i] = -1;
      if (waiting == 0) continue;
      const int owner = __ffs(waiting) - 1;
      const int element = i % kLoadsPerPiece * kWarpSize + lane;
      const auto* source =
          reinterpret_cast<const In*>(__shfl_sync(~0U, reinterpret_cast<uintptr_t>(row), owner));
      const int64_t index = __shfl_sync(~0U, piece.first, owner) + element;
      if (element < __shfl_sync(~0U, piece.count, owner)) {
        loaded[i].load(source + (shape.length <= UINT32_MAX
                                     ? shape.reduced.offset_of<uint32_t>(index)
                                     : shape.reduced.offset_of(index)));
        places[i] = owner * kSlotElements + element;
      }
      if ((i + 1) % kLoadsPerPiece == 0) waiting &= waiting - 1;
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (places[i] >= 0) reinterpret_cast<In*>(slots)[places[i]] = loaded[i].unpack()[0];
    }
  }
}

struct WarpStaging {
  Slots slots;
  WordRange ranges[kWarpSize];
};

// Brings each lane's piece into its slot, and returns how many bytes into the slot it begins.
// Eight lanes copy a piece's words side by side.
template <typename In, bool kIsOneRun>
__device__ int stage_pieces(const In* row, const void* input_end, const Piece& piece,
                            const Shape& shape, WarpStaging& staging) {
  const int lane = threadIdx.x % kWarpSize;
  WordRange range{};
  if (piece.is_contiguous && piece.count > 0) {
    range = WordRange::around(row + piece.offset, piece.count * sizeof(In), input_end);
  }
  staging.ranges[lane] = range;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kPieceWords; ++i) {
    const int owner = i * (kWarpSize / kPieceWords) + lane / kPieceWords;
    const WordRange owners_range = staging.ranges[owner];
    owners_range.copy_if_whole(lane % kPieceWords, staging.slots[owner]);
  }
  range.copy_if_whole(kPieceWords, staging.slots[lane]);
  range.copy_cut_word(staging.slots[lane]);
  if constexpr (!kIsOneRun) gather_pieces(row, piece, shape, staging.slots);
  wait_for_warps_copies();
  return range.skipped;
}

// The same where the warp's pieces follow each other. It copies them a cache line at a time, where
// each misaligned piece alone would ask the L2 for parts of two lines, in three requests.
template <typename In>
__device__ int stage_adjacent_pieces(const In* row, const void* input_end, const Piece& piece,
                                     WarpStaging& staging) {
  const int lane = threadIdx.x % kWarpSize;
  const int count = __reduce_add_sync(~0U, piece.count);
  if (count == 0) return 0;
  const auto range =
      WordRange::around(row + __shfl_sync(~0U, piece.offset, 0), count * sizeof(In), input_end);
  // Counted from here, a word passes over the spare one at the end of each earlier slot.
  const auto base_for = [&](unsigned word) { return staging.slots[0] + word / kPieceWords; };
  // The lanes begin where the first line does, before the range, and so need one more turn.
  const int lead = reinterpret_cast<uintptr_t>(range.start) % kPieceBytes / kWordBytes;
  __syncwarp();
#pragma unroll
  for (int i = 0; i <= kPieceWords; ++i) {
    const int word = lane - lead + i * kWarpSize;
    if (i > 0 || word >= 0) range.copy_if_whole(word, base_for(word));
  }
  if (lane == 0) range.copy_cut_word(base_for(range.bytes / kWordBytes));
  wait_for_warps_copies();
  // A misaligned piece ends in the next one's first word.
  if (range.skipped > 0) staging.slots[lane][kPieceWords] = staging.slots[lane + 1][0];
  return range.skipped;
}

}  // namespace gpuops::reduce
