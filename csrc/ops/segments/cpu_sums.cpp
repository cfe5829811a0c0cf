#include "ops/segments/cpu_sums.h"

#include <cstring>

namespace gpuops::segments {
namespace {

// Each task clears the gaps between the entries in its own range of rows.
void zero_missed_rows(std::span<const Entry> entries, const TableView& table) {
  const int64_t row_bytes = table.width * size_of(table.dtype);
  const int64_t grain = ceil_div(kElementsPerThread, table.width);
  at::parallel_for(0, table.num_rows, grain, [&](int64_t row, int64_t end) {
    auto next = std::ranges::lower_bound(entries, row, {}, &Entry::row);
    while (row < end) {
      const int64_t hit = next == entries.end() ? end : std::min<int64_t>(next->row, end);
      std::memset(static_cast<char*>(table.data) + row * row_bytes, 0, (hit - row) * row_bytes);
      row = hit + 1;
      while (next != entries.end() && next->row < row) ++next;
    }
  });
}

// Replaces each entry's row by its place in the returned list of distinct rows.
std::vector<uint32_t> rank_rows(Entries& entries) {
  std::vector<uint32_t> rows;
  for (Entry& entry : entries) {
    if (rows.empty() || rows.back() != entry.row) rows.push_back(entry.row);
    entry.row = static_cast<uint32_t>(rows.size() - 1);
  }
  return rows;
}

}  // namespace

TableView prepare_table(Entries& entries, const Job& job) {
  if (job.allocate_rows != nullptr) {
    const std::vector<uint32_t> rows = rank_rows(entries);
    const auto count = static_cast<uint32_t>(rows.size());
    const DistinctRows distinct = (*job.allocate_rows)(&count);
    std::ranges::copy(rows, distinct.ids);
    return distinct.table;
  }
  if (job.update.write == Write::kOverwrite && job.table.width > 0) {
    zero_missed_rows(entries, job.table);
  }
  return job.table;
}

double factor_of(const Update& update) {
  double factor = update.alpha;
  if (update.scale != nullptr) {
    dispatch_floating(update.scale_dtype, [&]<typename T>() {
      factor *= static_cast<double>(*static_cast<const T*>(update.scale));
    });
  }
  return factor;
}

}  // namespace gpuops::segments
