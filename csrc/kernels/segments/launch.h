// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/segments/lookup_plan.h"
#include "kernels/segments/plan.h"

namespace gpuops::segments {

// Unfinished runs, sorted by row. Entry i has position i.
struct Partials {
  Entry* entries;
  uint32_t* counts;  // the ids in each
  void* values;      // contiguous rows of the accumulator type
};

// What one launch of runs.cuh works on.
struct RunsArgs {
  Level level;
  const Entry* entries;
  TableView table;
  Update update;
  Partials partials;
};

// A user of the engine gives it these two calls of launch_runs, with its source, reducer and
// writer.
struct Levels {
  std::function<void(const RunsArgs&)> of_values;
  std::function<void(const RunsArgs&, const Partials& earlier, cudaStream_t)> of_partials;
};

void launch_segments(const Plan& plan, const Job& job, const Levels& levels, void* workspace,
                     cudaStream_t stream);

// Its two main steps, for a user that goes over one sorted list several times. `entries` is null
// after private tables, whose partials the levels then begin with.
Entry* sort_ids(Grouping grouping, const SortPlan& plan, const Ids& ids, void* workspace,
                cudaStream_t stream);
void launch_levels(const Plan& plan, const Entry* entries, const TableView& table,
                   const Update& update, const Levels& levels, void* workspace,
                   cudaStream_t stream);

// The plainest use: each id adds its row of `job.values`.
void launch_row_sums(const Plan& plan, const Job& job, void* workspace, cudaStream_t stream);
void sum_partials(const RunsArgs& args, const Partials& earlier, cudaStream_t stream);

// Both fill `groups`. The second takes the runs that `offsets` marks off, and checks those.
void launch_groups(const GroupsPlan& plan, const Ids& ids, const Groups& groups, void* workspace,
                   cudaStream_t stream);
void launch_groups_between(const IndexView& offsets, const Groups& groups, cudaStream_t stream);

// Copies the row of each id to `out`, which is contiguous. A skipped id gets zeros.
void launch_lookup(const LookupPlan& plan, const TableView& table, const Ids& ids, void* out,
                   cudaStream_t stream);

int64_t cub_sort_scratch_bytes(int64_t ids, int row_bits);
int64_t row_count_scratch_bytes(int64_t ids);

}  // namespace gpuops::segments
