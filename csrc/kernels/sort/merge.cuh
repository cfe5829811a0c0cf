#pragma once

namespace gpuops::sort {

// One thread's share of the stable merge of the sorted runs [begin, middle) and [middle, end) in
// shared memory: the items that follow the first `skipped`. It may read kRun items past the end.
template <typename Item, int kRun, typename RankOf>
__device__ __forceinline__ void merge_runs(const Item* items, int begin, int middle, int end,
                                           int skipped, const RankOf& rank_of,
                                           Item (&merged)[kRun]) {
  skipped = min(skipped, end - begin);
  // Having skipped to `left` in the first run, the second is at `diagonal - left`.
  const int diagonal = begin + middle + skipped;
  int left = max(begin, diagonal - end);
  for (int limit = min(begin + skipped, middle); left < limit;) {
    const int probe = (left + limit) >> 1;
    if (rank_of(items[diagonal - 1 - probe]) < rank_of(items[probe])) {
      limit = probe;
    } else {
      left = probe + 1;
    }
  }

  int right = diagonal - left;
  Item a = items[left];
  Item b = items[right];
  auto rank_a = rank_of(a);
  auto rank_b = rank_of(b);
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const bool takes_b = (right < end) & ((left >= middle) | (rank_b < rank_a));
    merged[i] = takes_b ? b : a;
    const int next = (takes_b ? right : left) + 1;
    const Item item = items[next];
    const auto rank = rank_of(item);
    left = takes_b ? left : next;
    right = takes_b ? next : right;
    a = takes_b ? a : item;
    b = takes_b ? item : b;
    rank_a = takes_b ? rank_a : rank;
    rank_b = takes_b ? rank : rank_b;
  }
}

}  // namespace gpuops::sort
