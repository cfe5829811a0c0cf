// Decides how a selection runs on the GPU. Pure host code.
#pragma once

#include "kernels/common/device_limits.h"
#include "kernels/common/plan_summary.h"
#include "kernels/select/problem.h"

namespace gpuops::select {

enum class Strategy : uint8_t {
  kTournament,    // a short slice and a small k: a team of lanes finds one winner a round
  kBlock,         // a block selects among all of a slice
  kMaxima,        // a block finds the maxima of a slice's chunks, and selects in the best k chunks
  kSpreadMaxima,  // the same for few slices, whose maxima the whole GPU finds first
  kRadix,         // a large k: the whole GPU finds the k-th key digit by digit. A sort follows.
  kSort,          // k is much of the slice, so there is only a sort
};

// A block that keeps the best k of some items.
struct Keeper {
  int threads;
  uint32_t room;  // in each of its two lists
  int shared_bytes;
};

struct TopKPlan {
  Strategy strategy;
  int64_t blocks = 0;
  int64_t workspace_bytes = 0;

  struct Tournament {
    int lanes;
    int chunk;  // elements for each lane
    bool loads_vectors;
  } tournament = {};

  Keeper keeper = {};
  struct Maxima {
    uint32_t chunk_vectors;  // a power of two
    uint32_t chunks;         // at most, in a slice
    uint32_t tasks;          // likewise; a warp takes one at a time
    int64_t blocks;          // for kSpreadMaxima
  } maxima = {};

  struct Radix {
    int passes;
    uint32_t tiles;  // in a slice
    uint32_t tile_vectors;
    int64_t cuts_offset;  // the histograms lie before it
    int64_t counts_offset;
  } radix = {};
};

TopKPlan plan_topk(const TopK& problem, const DeviceLimits& limits);
PlanSummary summarize(const TopKPlan& plan);

struct NearestPlan {
  uint32_t neighbours_per_pass;
  int64_t query_tiles;  // in a batch
  uint32_t splits;      // blocks that share the points of a tile of queries
  uint32_t tiles_per_split;
  uint32_t tile_step;  // from one tile that a block visits to the next, modulo tiles_per_split
  int64_t blocks;
  int shared_bytes;
  Keeper merger;         // of the splits' lists
  int64_t lists_offset;  // the last item of each query's earlier passes lies before it
  int64_t workspace_bytes;
};

NearestPlan plan_nearest(const Nearest& problem, const DeviceLimits& limits);
PlanSummary summarize(const NearestPlan& plan);

}  // namespace gpuops::select
