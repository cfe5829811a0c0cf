#include "kernels/common/workspace_layout.h"
#include "kernels/embedding/stages.cuh"

namespace gpuops::embedding {
namespace {

Partials partials_in(void* workspace, const PartialsLayout& layout) {
  return {.entries = buffer_at<Entry>(workspace, layout.entries_offset),
          .counts = buffer_at<uint32_t>(workspace, layout.counts_offset),
          .sums = buffer_at<char>(workspace, layout.sums_offset)};
}

SortedList list_of(const Partials& partials, const AccumulateArgs& args) {
  return {.entries = partials.entries,
          .counts = partials.counts,
          .values = {.data = partials.sums,
                     .dtype = accumulator_of(args.grad.dtype),
                     .rows = StridedLayout::linear(args.table.width),
                     .column_stride = 1}};
}

Entry* sort(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
            cudaStream_t stream) {
  if (args.bags && args.bags->max_positions && args.bags->count > 0) {
    check_max_positions(*args.bags, args.ids.count, args.table.width, stream);
  }
  if (plan.grouping == Grouping::kNothing) return nullptr;
  if (plan.grouping == Grouping::kPresorted)
    return list_presorted(plan.sort, args, workspace, stream);
  const Ids ids =
      args.bags ? list_members(args.ids, *args.bags, members_in(workspace, plan.members), stream)
                : args.ids;
  if (plan.grouping == Grouping::kRankSort) return rank_sort(plan.sort, ids, workspace, stream);
  if (plan.grouping == Grouping::kCubRadixSort)
    return cub_radix_sort(plan.sort, ids, workspace, stream);
  return grid_radix_sort(plan.sort, ids, workspace, stream);
}

void sum_levels(const AccumulatePlan& plan, SortedList list, const AccumulateArgs& args,
                void* workspace, cudaStream_t stream) {
  for (const SumLevel& level : plan.levels) {
    const Partials partials = partials_in(workspace, level.partials);
    if (args.bags && !list.counts) {
      sum_bag_runs(level, list.entries, members_in(workspace, plan.members), args, partials,
                   stream);
    } else {
      sum_runs(level, list, args, partials, stream);
    }
    list = list_of(partials, args);
  }
}

}  // namespace

void launch_accumulate(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
                       cudaStream_t stream) {
  if (plan.grouping == Grouping::kPrivateTables) {
    const Partials partials = partials_in(workspace, plan.private_tables.partials);
    sum_into_private_tables(plan.private_tables, args, partials, stream);
    return sum_levels(plan, list_of(partials, args), args, workspace, stream);
  }
  const Entry* entries = sort(plan, args, workspace, stream);
  zero_first_rows(args.table, plan.rows_zeroed_first, entries != nullptr, stream);
  sum_levels(plan, {.entries = entries, .values = args.grad}, args, workspace, stream);
  zero_missed_rows(args.table, plan.rows_zeroed_if_missed, entries, args.ids.count, stream);
}

SortedRows launch_count_rows(const AccumulatePlan& plan, const AccumulateArgs& args,
                             void* workspace, cudaStream_t stream) {
  Entry* entries = sort(plan, args, workspace, stream);
  return {entries, count_rows(plan.row_count, entries, args.ids, workspace, stream)};
}

void launch_sum_counted_rows(const AccumulatePlan& plan, const AccumulateArgs& args, Entry* entries,
                             int64_t* rows, void* workspace, cudaStream_t stream) {
  rank_rows(plan.row_count, entries, args.ids, rows, workspace, stream);
  sum_levels(plan, {.entries = entries, .values = args.grad}, args, workspace, stream);
}

}  // namespace gpuops::embedding
