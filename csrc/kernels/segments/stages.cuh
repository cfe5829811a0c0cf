// The engine's stages, one file each. launch.cu strings them together.
#pragma once

#include "kernels/segments/launch.h"

namespace gpuops::segments {

// Each of these four checks the ids and returns their entries, sorted by row and then position.
Entry* list_presorted(const SortPlan& plan, const Job& job, void* workspace, cudaStream_t stream);
Entry* rank_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);
Entry* grid_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);
Entry* cub_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);

// Likewise, into `entries`. It also fills `offsets` as Groups has them, unless that is null.
void bucket_sort(const BucketPlan& plan, const Ids& ids, Entry* entries, uint32_t* offsets,
                 void* workspace, cudaStream_t stream);

void sum_shared_rows(const SharedRowsPlan& plan, const Job& job, cudaStream_t stream);
void sum_into_private_tables(const PrivateTablesPlan& plan, const Job& job,
                             const Partials& partials, cudaStream_t stream);

// Returns the address of the number of distinct rows.
const uint32_t* count_rows(const RowCountLayout& layout, const Entry* entries, const Ids& ids,
                           void* workspace, cudaStream_t stream);

// Gives each entry its row's rank among the distinct rows, which it lists in `rows`.
void rank_rows(const RowCountLayout& layout, Entry* entries, const Ids& ids, int64_t* rows,
               void* workspace, cudaStream_t stream);

// `beside_sort` lets it overlap the kernel before it, which must leave the table alone.
void zero_first_rows(const TableView& table, int64_t rows, bool beside_sort, cudaStream_t stream);

// Zeroes those of the last `rows` rows that have no entry. It overlaps the sums before it.
void zero_missed_rows(const TableView& table, int64_t rows, const Entry* entries, uint32_t size,
                      cudaStream_t stream);

}  // namespace gpuops::segments
