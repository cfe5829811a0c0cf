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

SortedList group(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
                 cudaStream_t stream) {
  const auto gradients = [&](const Entry* entries) {
    return SortedList{.entries = entries, .counts = nullptr, .values = args.grad};
  };
  switch (plan.grouping) {
    case Grouping::kPresorted:
      return gradients(list_presorted(plan.sort, args, workspace, stream));
    case Grouping::kRankSort:
      return gradients(rank_sort(plan.sort, args.ids, workspace, stream));
    case Grouping::kGridRadixSort:
      return gradients(grid_radix_sort(plan.sort, args.ids, workspace, stream));
    case Grouping::kCubRadixSort:
      return gradients(cub_radix_sort(plan.sort, args.ids, workspace, stream));
    case Grouping::kPrivateTables: {
      const Partials partials = partials_in(workspace, plan.private_tables.partials);
      sum_into_private_tables(plan.private_tables, args, partials, stream);
      return list_of(partials, args);
    }
    case Grouping::kNothing:
      break;
  }
  return gradients(nullptr);
}

}  // namespace

void launch_accumulate(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
                       cudaStream_t stream) {
  const SortedList grouped = group(plan, args, workspace, stream);
  zero_first_rows(args.table, plan.rows_zeroed_first, grouped.entries != nullptr, stream);

  SortedList list = grouped;
  for (const SumLevel& level : plan.levels) {
    const Partials partials = partials_in(workspace, level.partials);
    sum_runs(level, list, args, partials, stream);
    list = list_of(partials, args);
  }
  zero_missed_rows(args.table, plan.rows_zeroed_if_missed, grouped.entries, args.ids.count, stream);
}

}  // namespace gpuops::embedding
