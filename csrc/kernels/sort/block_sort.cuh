// Sorts a few slices in one block, which reads and writes each key once.
//
// The keys stay in shared memory, where a slice has `pitch` slots. What is sorted is one 32-bit
// word for each: a digit of its rank above its slot. Ordering two words takes two instructions, a
// third of what a key and its position would.
//
// The digit of a short key is all of it. That of a longer one is the leading bits in which the
// team's keys differ, which leaves a few ties to settle by swapping neighbours. Where the keys are
// too clustered for that, the block sorts by every digit in turn, from the lowest.
#pragma once

#include <cuda/std/bit>

#include "kernels/common/key_order.h"
#include "kernels/sort/bitonic.cuh"
#include "kernels/sort/digits.cuh"
#include "kernels/sort/tile_io.cuh"

namespace gpuops::sort {

template <typename Bits>
class BlockSorter {
  static constexpr bool kIsShort = sizeof(Bits) == 2;

 public:
  using Word = std::common_type_t<Bits, uint32_t>;

  __device__ BlockSorter(const BlockArgs& args, const KeyOrder<Word>& order, char* shared)
      : args_(args),
        order_(order),
        tile_(args, reinterpret_cast<int64_t*>(shared + args.plan.offsets_start)),
        keys_(reinterpret_cast<Bits*>(shared)),
        slots_(reinterpret_cast<uint16_t*>(shared + args.plan.slots_start)),
        teams_first_(args.by_team.quotient(threadIdx.x) * args.plan.team_threads * kRun),
        slot_bits_(cuda::std::bit_width<uint32_t>(args.plan.team_threads * kRun - 1)) {}

  __device__ __forceinline__ void sort() {
    read_keys<Bits>(args_, tile_, [&](int slot) -> Bits& { return key_in(slot); });
    __syncthreads();
    order_slots();
    const auto key_at = [&](Cell cell) {
      const int slot = slot_at(cell.place);
      return SortedKey<Bits>{key_in(slot), slot - cell.place + cell.position};
    };
    write_keys<Bits>(args_, tile_, key_at);
    if (args_.views[kValues].data) move_values(args_, tile_, key_at);
  }

 private:
  using Words = BitonicTeam::Words;
  static constexpr int kLeadingDigit = -1;

  __device__ Bits& key_in(int slot) const { return keys_[skewed(slot, sizeof(Bits))]; }
  // The slot of the key that belongs in `place`.
  __device__ uint16_t& slot_at(int place) const { return slots_[skewed(place, sizeof(uint16_t))]; }
  __device__ int member() const { return threadIdx.x - teams_first_ / unsigned{kRun}; }
  __device__ int first_place() const { return thread_anew() * kRun; }

  // Bit i is set if the thread's place i is among the first `length` of a slice.
  __device__ uint32_t places_below(int length) const {
    const auto low_bits = [](int count) { return __funnelshift_lc(~0U, 0, max(count, 0)); };
    return (low_bits(teams_first_ + length - first_place()) * args_.slice_starts) &
           low_bits(tile_.slices * args_.plan.pitch - first_place());
  }

  // One loop for both ways of sorting keeps one copy of the network.
  __device__ __forceinline__ void order_slots() {
    const BitonicTeam team(member(), args_.plan.team_threads, slots_);
#pragma unroll 1
    for (int shift = kLeadingDigit; shift < 8 * int{sizeof(Bits)};) {
      const uint32_t filled = places_below(tile_.length);
      const bool is_first = kIsShort || shift == kLeadingDigit;
      Words words;
      uint16_t earlier_slots[kRun];  // in local memory, since only a later pass needs them
      bool is_whole = kIsShort;
      if (is_first) {
        is_whole = take_leading_digits(filled, words);
      } else {
        take_digits(filled, shift, words);
        copy_run(&slot_at(first_place()), earlier_slots);
      }
      const uint32_t first_tag = first_place() - teams_first_;
#pragma unroll
      for (int i = 0; i < kRun; ++i) words[i] = filled >> i & 1 ? words[i] + first_tag + i : ~0U;
      team.sort(words, args_.plan.pitch);
      const uint32_t ties = is_whole ? 0 : ties_in(words);
      name_places(words);
      if (!is_first) follow_slots(earlier_slots, words);
      list_slots(words);
      if (kIsShort || (is_first && settle(ties))) return;
      shift = is_first ? 0 : shift + 32 - slot_bits_;
    }
  }

  // Returns whether keys with equal digits are equal.
  __device__ __forceinline__ bool take_leading_digits(uint32_t filled, Words& words) const {
    const Bits* own = &key_in(first_place());
    Word ranks[kRun];
    if constexpr (!kIsShort) __builtin_assume(order_.shift() == 0);
#pragma unroll
    for (int i = 0; i < kRun; ++i) words[i] = ranks[i] = order_.rank_of(own[i]);
    if constexpr (kIsShort) return true;
    const int threads = args_.plan.team_threads;
    const LeadingDigits<Word> digits(filled, member(), threads, 32 - slot_bits_, slots_);
    if (threads > kWarpSize) digits.close_middle_gap(ranks);
    const bool is_whole = args_.plan.sets_ends_apart ? digits.take_with_ends_apart(ranks, words)
                                                     : digits.take(ranks, words);
#pragma unroll
    for (uint32_t& word : words) word <<= slot_bits_;
    return is_whole;
  }

  __device__ __forceinline__ void take_digits(uint32_t filled, int shift, Words& words) const {
    const uint16_t* own = &slot_at(first_place());
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Word rank = order_.rank_of(key_in(filled >> i & 1 ? own[i] : 0));
      words[i] = uint32_t(rank >> shift) << slot_bits_;
    }
  }

  // Bit i is set if places i and i + 1 have equal digits. Those of the last pair are not at hand.
  __device__ __forceinline__ uint32_t ties_in(const Words& words) const {
    uint32_t ties = 1U << (kRun - 1);
#pragma unroll
    for (int i = 0; i < kRun - 1; ++i) {
      if ((words[i] ^ words[i + 1]) < 1U << slot_bits_) ties |= 1U << i;
    }
    return ties & places_below(tile_.length - 1);
  }

  // A sorted word names the place that its key had before, which in the first pass is its slot.
  __device__ __forceinline__ void name_places(Words& words) const {
#pragma unroll
    for (uint32_t& word : words) word = teams_first_ + (word & ((1U << slot_bits_) - 1));
  }

  __device__ static void copy_run(const uint16_t* from, uint16_t* to) {
#pragma unroll 1
    for (int i = 0; i < kRun; ++i) to[i] = from[i];
  }

  __device__ __forceinline__ void follow_slots(const uint16_t* earlier_slots, Words& places) const {
    const uint32_t filled = places_below(tile_.length);
    __syncthreads();
    copy_run(earlier_slots, &slot_at(first_place()));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRun; ++i) places[i] = slot_at(filled >> i & 1 ? places[i] : 0);
  }

  __device__ __forceinline__ void list_slots(const Words& slots) const {
    __syncthreads();
    auto* own = reinterpret_cast<uint32_t*>(&slot_at(first_place()));
#pragma unroll
    for (int i = 0; i < kRun; i += 2) own[i / 2] = __byte_perm(slots[i], slots[i + 1], 0x5410);
    __syncthreads();
  }

  // An odd-even transposition sort of the tied pairs. Returns false if the block gives up.
  __device__ __forceinline__ bool settle(uint32_t ties) const {
    constexpr uint32_t kEvenPairs = 0x5555'5555;
    constexpr uint32_t kOuterPairs = 0x8000'0001;  // which a neighbour's swaps may upset
    uint32_t unchecked = ties;
#pragma unroll 1
    for (int round = 0; round < kMaxSettlingRounds; ++round) {
      bool swapped = false;
      const auto check = [&](uint32_t pairs) {
        for (pairs &= unchecked & ties; pairs; pairs &= pairs - 1) {
          const int pair = __ffs(pairs) - 1;
          unchecked &= ~(1U << pair);
          if (!swap_if_unordered(first_place() + pair)) continue;
          swapped = true;
          unchecked |= 2U << pair | 1U << pair >> 1;
        }
      };
      check(kEvenPairs);
      // A thread whose digits are all equal is in a run too long to settle.
      if (__syncthreads_or(swapped && ties == ~0U)) return false;
      check(~kEvenPairs);
      if (!__syncthreads_or(swapped)) return true;
      unchecked |= kOuterPairs;
    }
    return false;
  }

  __device__ bool swap_if_unordered(int place) const {
    const uint16_t first = slot_at(place);
    const uint16_t second = slot_at(place + 1);
    if (order_.rank_of(key_in(first)) <= order_.rank_of(key_in(second))) return false;
    slot_at(place) = second;
    slot_at(place + 1) = first;
    return true;
  }

  const BlockArgs& args_;
  const KeyOrder<Word>& order_;
  const BlockTile tile_;
  Bits* keys_;
  uint16_t* slots_;  // also the room in which warps pass each other ranges and words
  int teams_first_;  // place; a team has one slice, but a thread alone may have several
  int slot_bits_;
};

}  // namespace gpuops::sort
