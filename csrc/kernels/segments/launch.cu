#include "kernels/common/workspace_layout.h"
#include "kernels/segments/stages.cuh"

namespace gpuops::segments {
namespace {

Partials partials_in(void* workspace, const PartialsLayout& layout) {
  return {.entries = buffer_at<Entry>(workspace, layout.entries_offset),
          .counts = buffer_at<uint32_t>(workspace, layout.counts_offset),
          .values = buffer_at<char>(workspace, layout.sums_offset)};
}

}  // namespace

void launch_levels(const Plan& plan, const Entry* entries, const TableView& table,
                   const Update& update, const Levels& levels, void* workspace,
                   cudaStream_t stream) {
  Partials earlier = entries ? Partials{} : partials_in(workspace, plan.private_tables.partials);
  for (const Level& level : plan.levels) {
    const Partials partials = partials_in(workspace, level.partials);
    if (earlier.entries) {
      levels.of_partials({level, earlier.entries, table, update, partials}, earlier, stream);
    } else {
      levels.of_values({level, entries, table, update, partials});
    }
    earlier = partials;
  }
}

void launch_segments(const Plan& plan, const Job& job, const Levels& levels, void* workspace,
                     cudaStream_t stream) {
  TableView table = job.table;
  Entry* entries = plan.grouping == Grouping::kPresorted
                       ? list_presorted(plan.sort, job, workspace, stream)
                       : sort_ids(plan.grouping, plan.sort, job.ids, workspace, stream);
  if (job.allocate_rows && entries) {
    const DistinctRows distinct =
        (*job.allocate_rows)(count_rows(plan.row_count, entries, job.ids, workspace, stream));
    if (distinct.table.num_rows == 0) return;
    rank_rows(plan.row_count, entries, job.ids, distinct.ids, workspace, stream);
    table = distinct.table;
  }
  zero_first_rows(table, plan.rows_zeroed_first, entries != nullptr, stream);

  if (plan.grouping == Grouping::kSharedRows) return sum_shared_rows(plan.shared_rows, job, stream);
  if (plan.grouping == Grouping::kPrivateTables) {
    sum_into_private_tables(plan.private_tables, job,
                            partials_in(workspace, plan.private_tables.partials), stream);
  }
  launch_levels(plan, entries, table, job.update, levels, workspace, stream);
  zero_missed_rows(table, plan.rows_zeroed_if_missed, entries, job.ids.count, stream);
}

}  // namespace gpuops::segments
