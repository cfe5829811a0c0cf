// A team of lanes owns a short slice, whose ranks it keeps in shared memory as a chunk for each
// lane. A lane knows the best of its chunk. In each round the best lane wins, and the whole team
// looks through that chunk for the winner's position and for the runner-up. The work does not
// depend on the keys.

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/select/slice.cuh"
#include "kernels/select/stages.cuh"
#include "kernels/select/tuning.h"
#include "kernels/select/warp.cuh"

namespace gpuops::select {
namespace {

template <typename Bits, int kLanes>
class Board {
 public:
  using Rank = RankOf<Bits>;
  static constexpr int kGroup = kMaxVectorBytes / sizeof(Rank);
  // The gap puts the lanes' chunks on different banks.
  static constexpr int kPitch = kLanes + kGroup;
  using Group = Vector<Rank, kGroup>;

  __device__ Board(Rank* ranks, int chunk, int lane) : ranks_(ranks), chunk_(chunk), lane_(lane) {
    shift_ = __ffs(chunk) - 1;
  }

  __device__ void fill_by_vectors(const Call<Bits>& call, const Bits* keys) const {
    constexpr int kVector = kMaxVectorBytes / sizeof(Bits);
    constexpr int kLoads = ceil_div(kLanes, kVector);
    Packed<Bits, kVector> loaded[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const uint32_t first = (i * kLanes + lane_) * kVector;
      if (first < call.length) loaded[i].load_read_only(keys + first);
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const uint32_t first = (i * kLanes + lane_) * kVector;
      if (first >= call.length) break;
      const auto vector = loaded[i].unpack();
#pragma unroll
      for (int at = 0; at < kVector; at += kGroup) {
        Group group;
#pragma unroll
        for (int j = 0; j < kGroup; ++j) group[j] = call.order.rank_of(vector[at + j]);
        store(cell(first + at), group);
      }
    }
  }

  __device__ void fill_by_elements(const Call<Bits>& call, const Bits* keys) const {
#pragma unroll(kLanes < 8 ? kLanes : 8)
    for (uint32_t position = lane_; position < call.length; position += kLanes) {
      *cell(position) = call.order.rank_of(__ldg(keys + position * call.stride));
    }
  }

  // Only the last chunk can be short, and it has a lane for each of its cells.
  __device__ void pad(uint32_t length) const {
    if (lane_ < (-length & (chunk_ - 1))) *cell(length + lane_) = kWorst<Rank>;
  }

  __device__ Rank best_of_own_chunk() const {
    Rank best = kWorst<Rank>;
#pragma unroll
    for (int at = 0; at < kLanes; at += kGroup) {
      if (at >= chunk_) break;
      const Group group = *reinterpret_cast<const Group*>(ranks_ + lane_ * kPitch + at);
#pragma unroll
      for (const Rank rank : group.elements) best = min(best, rank);
    }
    return best;
  }

  // A bit for each chunk in which this lane's cell holds a key.
  __device__ uint32_t filled_cells(uint32_t length) const {
    const uint32_t count = lane_ < chunk_ ? (length + chunk_ - 1 - lane_) >> shift_ : 0;
    return (uint64_t{1} << count) - 1;
  }

  __device__ Rank own_cell(int chunk) const { return ranks_[chunk * kPitch + lane_]; }

 private:
  __device__ Rank* cell(uint32_t position) const {
    return ranks_ + (position >> shift_) * kPitch + (position & (chunk_ - 1));
  }

  Rank* ranks_;
  int chunk_;
  int shift_;
  int lane_;
};

template <typename Bits, int kLanes>
__global__ void __launch_bounds__(kTournamentThreads)
    tournament_kernel(const __grid_constant__ Call<Bits> call, const TopKPlan::Tournament plan) {
  using Rank = RankOf<Bits>;
  constexpr int kTeams = kTournamentThreads / kLanes;
  __shared__ __align__(16) Rank ranks[kTeams][kLanes * Board<Bits, kLanes>::kPitch];
  const int lane = threadIdx.x % kLanes;
  const int team = threadIdx.x / kLanes;
  // A team past the end repeats the last slice, since its warp's votes need it.
  const int64_t own_slice = int64_t{blockIdx.x} * kTeams + team;
  const int64_t slice = min(own_slice, call.slices - 1);
  const Bits* keys = call.keys_of(slice);

  const Board<Bits, kLanes> board(ranks[team], plan.chunk, lane);
  plan.loads_vectors ? board.fill_by_vectors(call, keys) : board.fill_by_elements(call, keys);
  board.pad(call.length);
  __syncwarp();

  const auto lanes_with = [&](bool holds) {
    const uint32_t votes = __ballot_sync(kWholeWarp, holds);
    return kLanes == kWarpSize
               ? votes
               : votes >> (threadIdx.x % kWarpSize - lane) & ~(~0U << kLanes % kWarpSize);
  };
  // An integer may have the worst rank too, so ranks alone do not tell what is left.
  bool has_keys = lane * plan.chunk < call.length;
  uint32_t cells_left = board.filled_cells(call.length);
  Rank best = has_keys ? board.best_of_own_chunk() : kWorst<Rank>;
  const int64_t start = call.result_start(slice);
  for (uint32_t first = 0; first < call.k; first += kLanes) {
    const int rounds = min(call.k - first, kLanes);
    uint32_t position = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
      const Rank winner = team_min(best, kLanes);
      const int chunk = __ffs(lanes_with(has_keys && best == winner)) - 1;
      const bool is_left = cells_left >> chunk & 1;
      const Rank rank = is_left ? board.own_cell(chunk) : kWorst<Rank>;
      const int cell = __ffs(lanes_with(is_left && rank == winner)) - 1;
      const bool stays = is_left && lane != cell;
      const Rank runner_up = team_min(stays ? rank : kWorst<Rank>, kLanes);
      const bool has_more = lanes_with(stays) != 0;
      if (lane == cell) cells_left ^= 1U << chunk;
      if (lane == chunk) best = runner_up, has_keys = has_more;
      if (lane == round) position = chunk * plan.chunk + cell;
    }
    if (lane < rounds && slice == own_slice) {
      call.write(start, first + lane, __ldg(keys + position * call.stride), position);
    }
  }
}

}  // namespace

void play_tournaments(const TopKPlan& plan, const TopK& problem, cudaStream_t stream) {
  dispatch_bits(size_of(problem.dtype), [&]<typename Bits>() {
    dispatch_power_of_two<kMinLanes, kWarpSize>(plan.tournament.lanes, [&]<int kLanes>() {
      launch(tournament_kernel<Bits, kLanes>, {plan.blocks, kTournamentThreads}, stream,
             Call<Bits>(problem), plan.tournament);
    });
  });
}

}  // namespace gpuops::select
