// The plainest use of cpu_runs.h: rows of values, summed into a table.
#pragma once

#include <ATen/OpMathType.h>

#include "ops/common/dispatch.h"
#include "ops/segments/cpu_group.h"
#include "ops/segments/cpu_runs.h"

namespace gpuops::segments {

template <typename In>
struct CpuRowSource {
  RowsView values;

  // Whether the row at a position is contiguous, and counts once and as it is.
  [[nodiscard]] bool is_plain() const { return kVectorises<In> && values.column_stride == 1; }
  [[nodiscard]] static uint32_t count_at(uint32_t /*position*/) { return 1; }
  [[nodiscard]] const In* at(uint32_t position, int64_t column) const {
    return static_cast<const In*>(values.data) + values.rows.offset_of(position) +
           column * values.column_stride;
  }
  template <typename Reducer, typename Acc>
  void fold(std::span<Acc> result, uint32_t position, int64_t column) const {
    Reducer::fold(result, at(position, column), values.column_stride);
  }
};

struct CpuSum {
  static void clear(auto sum) { std::ranges::fill(sum, 0); }
  static void fold(auto sum, const auto* row, int64_t stride) { add_row(sum, row, stride); }
  static void fold_four(auto sum, const auto*... rows) { add_four_rows(sum, rows...); }
  static auto of_one(auto value) {
    return decltype(value){0} + value;
  }  // every sum turns -0.0 into 0.0
};

template <typename Out>
class CpuRowWriter {
 public:
  using Acc = at::opmath_type<Out>;

  CpuRowWriter(const TableView& table, const Update& update, double factor)
      : table_(table), update_(update), factor_(static_cast<Acc>(factor)) {}

  [[nodiscard]] int64_t width() const { return table_.width; }
  [[nodiscard]] bool is_plain() const { return table_.column_stride == 1; }
  [[nodiscard]] Out* at(uint32_t row, int64_t column) const {
    return static_cast<Out*>(table_.data) + row * table_.row_stride + column * table_.column_stride;
  }

  void write(uint32_t row, int64_t column, std::span<Acc> result, uint32_t count) const {
    if (update_.divide_by_count) {
      for (Acc& value : result) value /= static_cast<Acc>(count);
    }
    if (update_.write == Write::kAdd) {
      for (Acc& value : result) value *= factor_;
      add_row(result, at(row, column), table_.column_stride);
    }
    store_row(at(row, column), table_.column_stride, result);
  }

  // For a run of one id, where the writer is plain.
  void write_one(uint32_t row, int64_t column, size_t size, const auto& result_at) const {
    Out* cells = at(row, column);
    if (update_.write == Write::kOverwrite) {
      for (size_t k = 0; k < size; ++k) cells[k] = static_cast<Out>(result_at(k));
      return;
    }
    const Acc factor = factor_;  // a member could alias the cells
    for (size_t k = 0; k < size; ++k) {
      cells[k] = static_cast<Out>(result_at(k) * factor + static_cast<Acc>(cells[k]));
    }
  }

 private:
  TableView table_;
  Update update_;
  Acc factor_;
};

// The table that the job writes, with zeros where no entry will. If the job allocates its rows,
// the entries are renumbered to match.
TableView prepare_table(Entries& entries, const Job& job);

double factor_of(const Update& update);

// Sums what `Source<In>{job.values, more...}` gives for the entries.
template <template <typename> typename Source>
void sum_on_cpu(Entries entries, const Job& job, const auto&... more) {
  const TableView table = prepare_table(entries, job);
  dispatch_floating(job.values.dtype, [&]<typename In>() {
    const auto sum_as = [&]<typename Out>() {
      reduce_runs_on_cpu<CpuSum>(entries, Source<In>{job.values, more...},
                                 CpuRowWriter<Out>(table, job.update, factor_of(job.update)));
    };
    if (table.dtype == job.values.dtype) return sum_as.template operator()<In>();
    sum_as.template operator()<at::opmath_type<In>>();
  });
}

}  // namespace gpuops::segments
