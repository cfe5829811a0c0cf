// The scheme of the CUDA kernel, with a task for each fixed chunk of the sorted list: runs inside a
// chunk go to the table, and its first and last runs form a shorter list for the same treatment.

#include "ops/embedding/cpu_sum_runs.h"

#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "kernels/common/integer_math.h"
#include "ops/common/dispatch.h"
#include "ops/embedding/cpu_rows.h"

namespace gpuops::embedding {
namespace {

constexpr int64_t kColumns = 1024;  // a task's sums stay in L1

double factor_of(const Update& update) {
  double factor = update.alpha;
  if (update.scale != nullptr) {
    dispatch_floating(update.scale_dtype, [&]<typename T>() {
      factor *= static_cast<double>(*static_cast<const T*>(update.scale));
    });
  }
  return factor;
}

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

struct SortedList {
  std::span<const Entry> entries;
  std::span<const uint32_t> counts;  // empty for gradients, which count one each
  RowsView values;
  const Bags* bags = nullptr;  // if given, `values` has a row for each bag
  const BagMembers* members = nullptr;

  // Whether each entry adds a gradient row as it is.
  [[nodiscard]] bool adds_whole_gradients() const {
    return counts.empty() &&
           (bags == nullptr || (bags->mode == BagMode::kSum && bags->weights == nullptr));
  }
};

template <typename In, typename Out>
class Level {
  using Acc = at::opmath_type<Out>;

 public:
  Level(const SortedList& list, const Job& args)
      : list_(list),
        table_(args.table),
        update_(args.update),
        factor_(static_cast<Acc>(factor_of(args.update))),
        is_plain_(kVectorises<In> && list.adds_whole_gradients() &&
                  list.values.column_stride == 1 && table_.column_stride == 1),
        chunks_(ceil_div(std::ssize(list.entries), kChunk)),
        partial_entries_(chunks_ > 1 ? 2 * chunks_ : 0),
        partial_counts_(partial_entries_.size()),
        partial_sums_(partial_entries_.size() * table_.width) {}

  // Returns the partials, which live as long as this level.
  SortedList run() {
    const int64_t tiles = ceil_div(table_.width, kColumns);
    const int64_t grain = ceil_div(kElementsPerThread, kChunk * std::min(table_.width, kColumns));
    at::parallel_for(0, chunks_ * tiles, grain, [&](int64_t begin, int64_t end) {
      with_wide_vectors([&] {
        for (int64_t task = begin; task < end; ++task) {
          sum_chunk(task / tiles, task % tiles * kColumns);
        }
      });
    });
    return {partial_entries_,
            partial_counts_,
            {partial_sums_.data(), accumulator_of(table_.dtype),
             StridedLayout::linear(table_.width), 1}};
  }

 private:
  void sum_chunk(int64_t chunk, int64_t column) {
    const int64_t size = std::ssize(list_.entries);
    const int64_t begin = chunk * kChunk;
    const int64_t end = std::min(begin + kChunk, size);
    const int64_t stride = list_.values.column_stride;
    const auto values_at = [&](int64_t i) {
      const uint32_t position = list_.entries[i].position;
      const uint32_t source = list_.bags != nullptr ? list_.members->bags[position] : position;
      return static_cast<const In*>(list_.values.data) + column * stride +
             list_.values.rows.offset_of(source);
    };

    // NOLINTNEXTLINE(*-member-init): each run clears what it uses
    alignas(64) std::array<Acc, kColumns> buffer;
    const std::span<Acc> sum(buffer.data(), std::min(kColumns, table_.width - column));
    const auto ahead_of = [&](int64_t i) { return std::min(i + kPrefetchDistance, size - 1); };
    for (int64_t i = begin; i < end;) {
      const uint32_t row = list_.entries[i].row;
      int64_t run_end = i + 1;
      while (run_end < end && list_.entries[run_end].row == row) ++run_end;
      const bool is_first = i == begin;
      const bool is_last = run_end == end;
      const bool is_whole = chunks_ == 1 || !(is_first || is_last);
      prefetch_row(cells_of(list_.entries[ahead_of(run_end - 1)].row, column), sum.size());

      if (is_whole && run_end == i + 1 && is_plain_) {
        prefetch_row(values_at(ahead_of(i)), sum.size());
        write_lone_id(cells_of(row, column), {values_at(i++), sum.size()});
        continue;
      }

      uint32_t count = 0;
      std::ranges::fill(sum, 0);
      for (; is_plain_ && i + 4 <= run_end; i += 4, count += 4) {
        for (int64_t j = i; j < i + 4; ++j) prefetch_row(values_at(ahead_of(j)), sum.size());
        add_four_rows(sum, values_at(i), values_at(i + 1), values_at(i + 2), values_at(i + 3));
      }
      for (; i < run_end; ++i) {
        prefetch_row(values_at(ahead_of(i)), sum.size());
        add_share(sum, values_at(i), list_.entries[i].position, column);
        count += list_.counts.empty() ? 1 : list_.counts[i];
      }
      if (is_whole) {
        write_sum(cells_of(row, column), sum, count);
        continue;
      }
      write_partial(2 * chunk + (is_first ? 0 : 1), row, column, sum, count);
      if (is_first && is_last) write_partial(2 * chunk + 1, row, column, {}, 0);
    }
  }

  // An id of a bag gets its share of the bag's gradient, and any other entry all of its values.
  void add_share(std::span<Acc> sum, const In* values, uint32_t position, int64_t column) const {
    const int64_t stride = list_.values.column_stride;
    if (list_.bags == nullptr) return add_row(sum, values, stride);
    const Bags& bags = *list_.bags;
    const uint32_t bag = list_.members->bags[position];
    if (bags.mode == BagMode::kMax) {
      return add_won_columns(sum, values, stride, bags.max_positions + bag * table_.width + column,
                             static_cast<int32_t>(position));
    }
    Acc share = weight_at<In, Acc>(bags, position);
    if (bags.mode == BagMode::kMean) share /= static_cast<Acc>(list_.members->sizes[bag]);
    add_row(sum, values, stride, share);
  }

  [[nodiscard]] Out* cells_of(uint32_t row, int64_t column) const {
    return static_cast<Out*>(table_.data) + row * table_.row_stride + column * table_.column_stride;
  }

  // Most runs in a large table have one id. This is their sum and write_sum in a single pass.
  void write_lone_id(Out* cells, std::span<const In> values) const {
    // Every sum starts from zero, which turns -0.0 into 0.0.
    const auto sum = [&](size_t k) { return Acc{0} + static_cast<Acc>(values[k]); };
    if (update_.write == Write::kOverwrite) {
      for (size_t k = 0; k < values.size(); ++k) cells[k] = static_cast<Out>(sum(k));
      return;
    }
    const Acc factor = factor_;  // a member could alias the cells
    for (size_t k = 0; k < values.size(); ++k) {
      cells[k] = static_cast<Out>(sum(k) * factor + static_cast<Acc>(cells[k]));
    }
  }

  void write_sum(Out* cells, std::span<Acc> sum, uint32_t count) const {
    if (update_.divide_by_count) {
      for (Acc& value : sum) value /= static_cast<Acc>(count);
    }
    if (update_.write == Write::kAdd) {
      for (Acc& value : sum) value *= factor_;
      add_row(sum, cells, table_.column_stride);
    }
    store_row(cells, table_.column_stride, sum);
  }

  void write_partial(int64_t index, uint32_t row, int64_t column, std::span<Acc> sum,
                     uint32_t count) {
    std::ranges::copy(sum, partial_sums_.data() + index * table_.width + column);
    if (column > 0) return;
    partial_entries_[index] = {.position = static_cast<uint32_t>(index), .row = row};
    partial_counts_[index] = count;
  }

  SortedList list_;
  TableView table_;
  Update update_;
  Acc factor_;
  bool is_plain_;  // contiguous gradients that the compiler vectorises, for the fused loops
  int64_t chunks_;
  std::vector<Entry> partial_entries_;
  std::vector<uint32_t> partial_counts_;
  std::vector<Acc> partial_sums_;
};

template <typename In, typename Out>
void sum_list(const SortedList& list, const Job& args) {
  if (list.entries.empty()) return;
  Level<In, Out> level(list, args);
  sum_list<at::opmath_type<Out>, Out>(level.run(), args);
}

}  // namespace

void sum_runs_on_cpu(std::span<const Entry> entries, const BagMembers& members,
                     const Job& args) {
  if (args.table.width == 0) return;
  if (args.update.write == Write::kOverwrite) zero_missed_rows(entries, args.table);
  const SortedList list{entries, {}, args.grad, args.bags, &members};
  dispatch_floating(args.grad.dtype, [&]<typename In>() {
    if (args.table.dtype == args.grad.dtype) {
      sum_list<In, In>(list, args);
    } else {
      sum_list<In, at::opmath_type<In>>(list, args);
    }
  });
}

}  // namespace gpuops::embedding
