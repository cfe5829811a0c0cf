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

// The ids of bags, one by one.
struct Members {
  int64_t* rows;    // num_rows for an id that adds nothing
  uint32_t* bags;   // the bag of each id that does
  uint32_t* sizes;  // kMean only: for each bag, how many of its ids do
};

Members members_in(void* workspace, const MembersLayout& layout);

// Checks the offsets and the ids. Returns the members' rows as ids to sort.
Ids list_members(const Ids& ids, const Bags& bags, const Members& members, cudaStream_t stream);

void check_max_positions(const Bags& bags, uint32_t ids, int64_t width, cudaStream_t stream);

// Each of these four checks the ids and returns their entries, sorted by row and then position.
Entry* list_presorted(const SortPlan& plan, const AccumulateArgs& args, void* workspace,
                      cudaStream_t stream);
Entry* rank_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);
Entry* grid_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);
Entry* cub_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream);

void sum_into_private_tables(const PrivateTablesPlan& plan, const AccumulateArgs& args,
                             const Partials& partials, cudaStream_t stream);

void sum_runs(const SumLevel& level, const SortedList& list, const AccumulateArgs& call,
              const Partials& partials, cudaStream_t stream);

// The first level, for the gradients of bags.
void sum_bag_runs(const SumLevel& level, const Entry* entries, const Members& members,
                  const AccumulateArgs& call, const Partials& partials, cudaStream_t stream);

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

}  // namespace gpuops::embedding
