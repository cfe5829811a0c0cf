// How the runs of Groups are cut into pieces, and where a piece's partial is kept.
#pragma once

#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

// Without entries, entry i has position i and is all of row i.
struct PieceList {
  Groups groups;
  const uint32_t* neighbours;  // for each entry, the row that it reads; else that is its position
  IndexView sources;           // in place of them, where there are no entries
  uint32_t num_sources;
  int64_t width;
};

enum class Piece : uint8_t { kWholeRun, kFirst, kLater, kSkipped };

// An entry, ready for the inner loop.
struct alignas(kPieceSlotBytes) Slot {
  uint32_t source;
  uint32_t position;
  uint32_t row;
  bool ends_piece;
  Piece piece;
  uint8_t rank;      // in its piece
  uint8_t to_start;  // the steps to the next entry that starts a piece, which may be this one
};
static_assert(sizeof(Slot) == kPieceSlotBytes);

// A first piece is followed by kPiece entries of its run, and a later one comes after that many. So
// any kPiece entries hold the start of at most one of each kind.
__device__ inline int64_t partial_of(uint32_t piece_begin, bool is_first_piece) {
  return int64_t{piece_begin / kPiece} * 2 + is_first_piece;
}

// The slots of the entries first, first + step, ..., with the loads of each kind in flight at once.
// Groups can come from the caller, so they are checked like any index.
template <int kCount>
__device__ void read_slots(const PieceList& list, uint32_t first, uint32_t step,
                           Slot (&slots)[kCount]) {
  const Groups& groups = list.groups;
  const auto index_of = [&](int i) { return min(first + i * step, groups.count - 1); };
  bool is_valid = true;
  if (!groups.entries) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t at = index_of(i);
      const int64_t source = list.sources[at];
      is_valid &= 0 <= source && source < list.num_sources;
      slots[i] = {static_cast<uint32_t>(source), at, at, true, Piece::kWholeRun};
    }
  } else {
    uint32_t begins[kCount];
    uint32_t ends[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Entry entry = groups.entries[index_of(i)];
      const uint32_t source = list.neighbours ? list.neighbours[index_of(i)] : entry.position;
      slots[i] = {source, entry.position, entry.row, true, Piece::kSkipped};
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      begins[i] = groups.offsets[min(slots[i].row, groups.num_rows)];
      ends[i] = groups.offsets[min(slots[i].row + 1, groups.num_rows)];
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      Slot& slot = slots[i];
      const uint32_t at = index_of(i);
      const uint32_t begin = begins[i];
      const uint32_t end = ends[i];
      is_valid &= slot.source < list.num_sources && slot.position < groups.count;
      if (slot.row >= groups.num_rows) continue;
      is_valid &= begin <= at && at < end && end <= groups.count;
      slot.rank = (at - begin) % kPiece;
      const uint32_t left = min(kPiece - slot.rank, end - at);
      slot.to_start = slot.rank > 0 ? left : 0;
      slot.ends_piece = left == 1;
      const Piece of_long_run = at - begin < kPiece ? Piece::kFirst : Piece::kLater;
      slot.piece = end - begin <= kPiece ? Piece::kWholeRun : of_long_run;
    }
  }
  assert_in_table(is_valid);
}

}  // namespace gpuops::segments
