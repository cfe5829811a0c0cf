// The stages of an accumulate, one file each. accumulate.cu strings them together.
#pragma once

#include "kernels/embedding/launch.h"

namespace gpuops::embedding {

// Unfinished sums, sorted by row. Entry i has position i.
struct Partials {
  Entry* entries;
  uint32_t* counts;  // the ids in each sum
  void* sums;        // contiguous rows of the accumulator type
};

// What a level sums: gradients, or the partials of the stage before it.
struct SortedList {
  const Entry* entries;
  const uint32_t* counts;  // null for gradients, which count one each
  GradView values;
};

// Each of these four checks the ids and returns their entries, sorted by row and then position.
const Entry* list_presorted(const SortPlan& plan, const AccumulateArgs& args, void* workspace,
                            cudaStream_t stream);
const Entry* rank_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);
const Entry* grid_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace,
                             cudaStream_t stream);
const Entry* cub_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace,
                            cudaStream_t stream);

void sum_into_private_tables(const PrivateTablesPlan& plan, const AccumulateArgs& args,
                             const Partials& partials, cudaStream_t stream);

void sum_runs(const SumLevel& level, const SortedList& list, const AccumulateArgs& call,
              const Partials& partials, cudaStream_t stream);

// `beside_sort` lets it overlap the kernel before it, which must leave the table alone.
void zero_first_rows(const TableView& table, int64_t rows, bool beside_sort, cudaStream_t stream);

// Zeroes those of the last `rows` rows that have no entry. It overlaps the sums before it.
void zero_missed_rows(const TableView& table, int64_t rows, const Entry* entries, uint32_t size,
                      cudaStream_t stream);

}  // namespace gpuops::embedding
