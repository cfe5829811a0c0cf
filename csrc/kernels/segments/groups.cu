// Makes sorted lists and Groups, from ids or from offsets.

#include "kernels/common/device_assert.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// In both kernels a thread owns one entry and one offset.

__global__ void __launch_bounds__(kBlockThreads)
    groups_of_sorted_kernel(const Entry* sorted, const Groups groups) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const uint32_t i = blockIdx.x * kBlockThreads + threadIdx.x;
  if (i < groups.count) groups.entries[i] = sorted[i];
  if (i > groups.num_rows) return;
  groups.offsets[i] = first_where(groups.count, [&](uint32_t at) { return sorted[at].row >= i; });
}

__global__ void __launch_bounds__(kBlockThreads)
    groups_between_kernel(const __grid_constant__ IndexView offsets, const Groups groups) {
  let_next_kernel_start();
  const uint32_t i = blockIdx.x * kBlockThreads + threadIdx.x;
  if (i <= groups.num_rows) {
    const int64_t offset = offsets[i];
    GPUOPS_DEVICE_ASSERT((i > 0 ? offsets[i - 1] : 0) <= offset && offset <= groups.count,
                         "offsets must never decrease, and must stay within src");
    groups.offsets[i] = offset;
  }
  if (i >= groups.count) return;
  const uint32_t next =
      first_where(groups.num_rows + 1, [&](uint32_t at) { return offsets[at] > i; });
  groups.entries[i] = {.position = i, .row = next > 0 ? next - 1 : groups.num_rows};
}

int64_t blocks_over(const Groups& groups) {
  return ceil_div(std::max(groups.count, groups.num_rows + 1), kBlockThreads);
}

}  // namespace

Entry* sort_ids(Grouping grouping, const SortPlan& plan, const Ids& ids, void* workspace,
                cudaStream_t stream) {
  switch (grouping) {
    case Grouping::kRankSort:
      return rank_sort(plan, ids, workspace, stream);
    case Grouping::kBucketSort: {
      Entry* entries = buffer_at<Entry>(workspace, plan.entries_offset);
      bucket_sort(plan.buckets, ids, entries, nullptr, workspace, stream);
      return entries;
    }
    case Grouping::kGridRadixSort:
      return grid_radix_sort(plan, ids, workspace, stream);
    case Grouping::kCubRadixSort:
      return cub_radix_sort(plan, ids, workspace, stream);
    default:
      return nullptr;
  }
}

void launch_groups(const GroupsPlan& plan, const Ids& ids, const Groups& groups, void* workspace,
                   cudaStream_t stream) {
  if (plan.grouping == Grouping::kBucketSort) {
    return bucket_sort(plan.sort.buckets, ids, groups.entries, groups.offsets, workspace, stream);
  }
  const Entry* sorted = sort_ids(plan.grouping, plan.sort, ids, workspace, stream);
  launch(groups_of_sorted_kernel, {blocks_over(groups), kBlockThreads, 0, Start::kEarly}, stream,
         sorted, groups);
}

void launch_groups_between(const IndexView& offsets, const Groups& groups, cudaStream_t stream) {
  launch(groups_between_kernel, {blocks_over(groups), kBlockThreads}, stream, offsets, groups);
}

}  // namespace gpuops::segments
