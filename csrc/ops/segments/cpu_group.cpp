#include "ops/segments/cpu_group.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/common/integer_math.h"
#include "ops/common/checks.h"

namespace gpuops::segments {
namespace {

constexpr int64_t kIdsPerTask = 1 << 14;
// The counters of 11-bit digits stay in L1.
constexpr int kMaxDigitBits = 11;

template <typename Visit>
void for_each_position(const Ids& ids, const Visit& visit) {
  at::parallel_for(0, ids.count, kIdsPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) {
      visit(static_cast<uint32_t>(position));
    }
  });
}

Entry presorted_entry(const char* op, const Job& job, uint32_t i) {
  const uint32_t row = checked_row(op, "sorted_indices", job.ids, i);
  GPUOPS_CHECK(op, i == 0 || job.ids.values[i - 1] <= row,
               "sorted_indices must be sorted in ascending order, but has ", job.ids.values[i - 1],
               " before ", row, " at position ", i);
  const int64_t position = job.positions.data != nullptr ? job.positions[i] : i;
  TORCH_CHECK_INDEX(position >= 0 && position < job.value_rows, "gpuops::", op, ": positions has ",
                    position, " at position ", i, ", but the rows of grad are in [0, ",
                    job.value_rows, ")");
  return {.position = static_cast<uint32_t>(position), .row = row};
}

// One stable pass of a radix sort. Each thread counts and then moves its own part of the list.
void sort_by_digit(const Entries& source, Entries& target, int shift, int bits) {
  const auto size = static_cast<int64_t>(source.size());
  const int64_t parts = std::min<int64_t>(at::get_num_threads(), ceil_div(size, kIdsPerTask));
  const int64_t digits = int64_t{1} << bits;
  std::vector<uint32_t> cursors(parts * digits);
  const auto for_each_entry = [&](const auto& visit) {
    at::parallel_for(0, parts, 1, [&](int64_t first_part, int64_t end_part) {
      for (int64_t part = first_part; part < end_part; ++part) {
        for (int64_t i = size * part / parts; i < size * (part + 1) / parts; ++i) {
          visit(source[i], cursors[part * digits + ((source[i].row >> shift) & (digits - 1))]);
        }
      }
    });
  };

  for_each_entry([](Entry, uint32_t& count) { ++count; });
  uint32_t next = 0;
  for (int64_t digit = 0; digit < digits; ++digit) {
    for (int64_t part = 0; part < parts; ++part) {
      next += std::exchange(cursors[part * digits + digit], next);
    }
  }
  for_each_entry([&](Entry entry, uint32_t& cursor) { target[cursor++] = entry; });
}

void sort_by_row(Entries& entries, uint32_t last_row) {
  const auto row_bits = static_cast<int>(std::bit_width(last_row | 1U));
  const auto digit_bits = static_cast<int>(ceil_div(row_bits, ceil_div(row_bits, kMaxDigitBits)));
  Entries spare(entries.size());
  for (int shift = 0; shift < row_bits; shift += digit_bits) {
    sort_by_digit(entries, spare, shift, digit_bits);
    entries.swap(spare);
  }
}

}  // namespace

void refuse_id(const char* op, const char* name, const Ids& ids, uint32_t position) {
  C10_THROW_ERROR(IndexError, c10::str("gpuops::", op, ": ", name, " has the id ",
                                       ids.values[position], " at flat position ", position,
                                       ", but the table's ids are in [0, ", ids.num_rows, ")"));
}

Entries sorted_entries(const char* op, const Job& job) {
  const Ids& ids = job.ids;
  Entries entries(ids.count);
  if (job.presorted) {
    for_each_position(ids, [&](uint32_t i) { entries[i] = presorted_entry(op, job, i); });
    return entries;
  }
  for_each_position(ids, [&](uint32_t i) { entries[i] = {i, checked_row(op, "indices", ids, i)}; });
  sort_by_row(entries, ids.num_rows);
  entries.erase(std::ranges::lower_bound(entries, ids.num_rows, {}, &Entry::row), entries.end());
  return entries;
}

}  // namespace gpuops::segments
