#include "ops/scatter/cpu_kernels.h"

#include <limits>
#include <numeric>

#include "ops/scatter/cpu_slices.h"
#include "ops/segments/cpu_runs.h"

namespace gpuops::scatter {
namespace {

using segments::Entry;

// The reducers, the source and the writer for cpu_runs.h.

struct Add {
  static void clear(auto sum) { std::ranges::fill(sum, 0); }
  template <typename Acc>
  static void fold(std::span<Acc> sum, const Acc* row, int64_t /*stride*/) {
    using Wrapping = std::conditional_t<std::is_integral_v<Acc>, uint64_t, Acc>;
    for (size_t k = 0; k < sum.size(); ++k) {
      sum[k] = static_cast<Acc>(static_cast<Wrapping>(sum[k]) + static_cast<Wrapping>(row[k]));
    }
  }
};

struct Multiply {
  static void clear(auto product) { std::ranges::fill(product, 1); }
  static void fold(auto product, const auto* row, int64_t /*stride*/) {
    for (size_t k = 0; k < product.size(); ++k) product[k] *= row[k];
  }
};

// NaN wins.
struct Largest {
  template <typename Acc>
  static void clear(std::span<Acc> largest) {
    using Limits = std::numeric_limits<Acc>;
    std::ranges::fill(largest, Limits::has_infinity ? -Limits::infinity() : Limits::min());
  }
  template <typename Acc>
  static void fold(std::span<Acc> largest, const Acc* row, int64_t /*stride*/) {
    for (size_t k = 0; k < largest.size(); ++k) {
      largest[k] = row[k] > largest[k] || std::isnan(row[k]) ? row[k] : largest[k];
    }
  }
};

// A minimum is the maximum of reversed values.
template <typename Acc>
void reverse_for(Reduce reduce, std::span<Acc> values) {
  if (reduce != Reduce::kMin) return;
  for (Acc& value : values) value = (std::is_integral_v<Acc> ? -1 : -Acc{0}) - value;
}

// Only for prefetching.
template <typename Acc>
const Acc* address_in(const Slices& slices, uint32_t row, int64_t column) {
  const int64_t offset = row * slices.row_stride + (slices.columns.steps_by(1) ? column : 0);
  return reinterpret_cast<const Acc*>(static_cast<const char*>(slices.data) +
                                      offset * size_of(slices.dtype));
}

template <typename Acc>
struct CpuMessages {
  const Propagation& job;

  [[nodiscard]] static uint32_t count_at(uint32_t /*edge*/) { return 1; }
  [[nodiscard]] const Acc* at(uint32_t edge, int64_t column) const {
    return address_in<Acc>(job.x, row_at(job.edges.sources, edge), column);
  }
  template <typename Reducer>
  void fold(std::span<Acc> result, uint32_t edge, int64_t column) const {
    RowBuffer<Acc> message(std::ssize(result));
    read_row(job.x, row_at(job.edges.sources, edge), column, message.values);
    if constexpr (std::is_floating_point_v<Acc>) {
      apply_weight(job.weights, edge, column, message.values);
      keep_winners(job.contest, job.edges, edge, column, message.values);
    }
    reverse_for(job.reduce, message.values);
    Reducer::fold(result, message.values.data(), 1);
  }
};

template <typename Reducer, typename Summed>
struct CpuSliceWriter {
  using Acc = Summed;
  const Propagation& job;

  [[nodiscard]] int64_t width() const { return job.width; }
  [[nodiscard]] const Acc* at(uint32_t row, int64_t column) const {
    return address_in<Acc>(job.out, row, column);
  }
  void write(uint32_t row, int64_t column, std::span<Acc> result, uint32_t count) const {
    if (job.includes_out) {
      RowBuffer<Acc> old(std::ssize(result));
      read_row(job.out, row, column, old.values);
      reverse_for(job.reduce, old.values);
      Reducer::fold(result, old.values.data(), 1);
      ++count;
    }
    reverse_for(job.reduce, result);
    if (job.reduce == Reduce::kMean) {
      for (Acc& value : result) value /= static_cast<Acc>(count);
    }
    write_row(job.out, row, column, result);
  }
};

std::span<const Entry> entries_of(const Groups& groups, uint32_t first_row, uint32_t end_row) {
  return {groups.entries + groups.offsets[first_row], groups.entries + groups.offsets[end_row]};
}

// Calls work(item, column, size) for each item and each part of a row, in parallel.
template <typename Work>
void for_each_part(int64_t items, int64_t width, int64_t elements_per_item, const Work& work) {
  const int64_t grain = ceil_div(kElementsPerThread, std::max<int64_t>(elements_per_item, 1));
  at::parallel_for(0, items, grain, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      for (int64_t column = 0; column < width; column += kTaskColumns) {
        work(static_cast<uint32_t>(item), column, std::min(width - column, kTaskColumns));
      }
    }
  });
}

template <typename Acc>
void propagate_as(const Propagation& job) {
  const CpuMessages<Acc> messages{job};
  const Groups& groups = job.edges.by_target;
  if (!job.is_grouped()) {
    return for_each_part(job.edges.count, job.width, job.width,
                         [&](uint32_t edge, int64_t column, int64_t size) {
                           RowBuffer<Acc> row(size);
                           if (job.only_copies) {
                             read_row(job.x, row_at(job.edges.sources, edge), column, row.values);
                           } else {
                             Add::clear(row.values);
                             messages.template fold<Add>(row.values, edge, column);
                           }
                           write_row(job.out, edge, column, row.values);
                         });
  }
  const std::span<const Entry> entries = entries_of(groups, 0, groups.num_rows);
  if (job.reduce == Reduce::kMax || job.reduce == Reduce::kMin) {
    segments::reduce_runs_on_cpu<Largest>(entries, messages, CpuSliceWriter<Largest, Acc>{job});
  } else if (job.reduce != Reduce::kProduct) {
    segments::reduce_runs_on_cpu<Add>(entries, messages, CpuSliceWriter<Add, Acc>{job});
  } else if constexpr (std::is_floating_point_v<Acc>) {
    segments::reduce_runs_on_cpu<Multiply>(entries, messages, CpuSliceWriter<Multiply, Acc>{job});
  }
}

// Sums in a wider type than the scores', which spares it a tree.
template <typename Acc>
void softmax_of_group(const Propagation& job, std::span<const Entry> group, int64_t column,
                      int64_t size) {
  using Wide = std::conditional_t<std::is_same_v<Acc, float>, double, long double>;
  RowBuffer<Acc> row(size);
  RowBuffer<Acc> largest(size);
  RowBuffer<Wide> sums(size);
  const auto read_exponentials = [&](Entry entry) {
    read_row(job.x, entry.position, column, row.values);
    for (int64_t k = 0; k < size; ++k) row.values[k] = std::exp(row.values[k] - largest.values[k]);
  };
  Largest::clear(largest.values);
  Add::clear(sums.values);
  for (const Entry entry : group)
    CpuMessages<Acc>{job}.template fold<Largest>(largest.values, entry.position, column);
  for (const Entry entry : group) {
    read_exponentials(entry);
    for (int64_t k = 0; k < size; ++k) sums.values[k] += row.values[k];
  }
  for (const Entry entry : group) {
    read_exponentials(entry);
    for (int64_t k = 0; k < size; ++k) {
      const bool is_unreachable = largest.values[k] == -std::numeric_limits<Acc>::infinity();
      row.values[k] = is_unreachable ? 0 : static_cast<Acc>(row.values[k] / sums.values[k]);
    }
    write_row(job.out, entry.position, column, row.values);
  }
}

template <typename Acc>
void softmax_as(const Propagation& job) {
  const Groups& groups = job.edges.by_target;
  for_each_part(groups.num_rows, job.width, job.width * groups.count / groups.num_rows,
                [&](uint32_t row, int64_t column, int64_t size) {
                  softmax_of_group<Acc>(job, entries_of(groups, row, row + 1), column, size);
                });
}

template <typename Acc>
void edge_dots_as(const EdgeDots& job) {
  const Edges& edges = job.edges;
  Acc* out = static_cast<Acc*>(job.out);
  std::fill_n(out, edges.count * job.heads, 0);
  for_each_part(edges.count, job.head_width, job.heads * job.head_width,
                [&](uint32_t edge, int64_t first, int64_t size) {
                  RowBuffer<Acc> x(size);
                  RowBuffer<Acc> y(size);
                  for (int64_t head = 0; head < job.heads; ++head) {
                    const int64_t column = head * job.head_width + first;
                    read_row(job.x, row_at(edges.sources, edge), column, x.values);
                    read_row(job.y, row_at(edges.targets, edge), column, y.values);
                    for (int64_t k = 0; k < size; ++k) x.values[k] *= y.values[k];
                    keep_winners(job.contest, edges, edge, column, x.values);
                    out[edge * job.heads + head] += std::reduce(x.values.begin(), x.values.end());
                  }
                });
}

}  // namespace

void propagate_on_cpu(const Propagation& job) {
  if (!is_floating(job.x.dtype)) return propagate_as<int64_t>(job);
  job.x.dtype == Dtype::kFloat64 ? propagate_as<double>(job) : propagate_as<float>(job);
}

void softmax_on_cpu(const Propagation& job) {
  job.x.dtype == Dtype::kFloat64 ? softmax_as<double>(job) : softmax_as<float>(job);
}

void edge_dots_on_cpu(const EdgeDots& job) {
  job.x.dtype == Dtype::kFloat64 ? edge_dots_as<double>(job) : edge_dots_as<float>(job);
}

}  // namespace gpuops::scatter
