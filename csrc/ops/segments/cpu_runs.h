// The scheme of the CUDA kernel, with a task for each fixed chunk of the sorted list: runs inside a
// chunk go to the writer, and its first and last runs form a shorter list for the same treatment.
// The bits do not depend on the number of threads. cpu_sums.h has a source, a reducer and a writer.
#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "kernels/common/integer_math.h"
#include "kernels/segments/problem.h"
#include "ops/common/cpu_rows.h"

namespace gpuops::segments {

// The unfinished runs of one pass, and the source of the next. Entry i has position i.
template <typename Acc>
class CpuPartials {
 public:
  CpuPartials(int64_t size, int64_t width)
      : entries_(size), counts_(size), values_(size * width), width_(width) {}

  void store(uint32_t position, uint32_t row, int64_t column, std::span<const Acc> values,
             uint32_t count) {
    std::ranges::copy(values, values_.begin() + position * width_ + column);
    if (column > 0) return;
    entries_[position] = {position, row};
    counts_[position] = count;
  }

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] uint32_t count_at(uint32_t position) const { return counts_[position]; }
  [[nodiscard]] const Acc* at(uint32_t position, int64_t column) const {
    return values_.data() + position * width_ + column;
  }
  template <typename Reducer>
  void fold(std::span<Acc> result, uint32_t position, int64_t column) const {
    Reducer::fold(result, at(position, column), 1);
  }

 private:
  std::vector<Entry> entries_;
  std::vector<uint32_t> counts_;
  std::vector<Acc> values_;
  int64_t width_;
};

template <typename Reducer, typename Source, typename Writer>
class CpuPass {
  using Acc = Writer::Acc;

 public:
  CpuPass(std::span<const Entry> entries, const Source& source, const Writer& writer)
      : entries_(entries),
        source_(source),
        writer_(writer),
        is_plain_(is_plain(source, writer)),
        chunks_(ceil_div(std::ssize(entries), kChunk)),
        partials_(chunks_ > 1 ? 2 * chunks_ : 0, writer.width()) {}

  const CpuPartials<Acc>& run() {
    const int64_t tiles = ceil_div(writer_.width(), kTaskColumns);
    const int64_t work = kChunk * std::min(writer_.width(), kTaskColumns);
    const auto tasks = [&](int64_t begin, int64_t end) {
      with_wide_vectors([&] {
        for (int64_t task = begin; task < end; ++task) {
          reduce_chunk(task / tiles, task % tiles * kTaskColumns);
        }
      });
    };
    at::parallel_for(0, chunks_ * tiles, ceil_div(kElementsPerThread, work), tasks);
    return partials_;
  }

 private:
  // A source or a writer without is_plain() goes without the faster paths.
  static constexpr bool kMayBePlain = requires(const Source& source, const Writer& writer) {
    source.is_plain();
    writer.is_plain();
  };

  static bool is_plain(const Source& source, const Writer& writer) {
    if constexpr (kMayBePlain) return source.is_plain() && writer.is_plain();
    return false;
  }

  void reduce_chunk(int64_t chunk, int64_t column) {
    // NOLINTNEXTLINE(*-member-init): each run clears what it uses
    alignas(64) std::array<Acc, kTaskColumns> buffer;
    const std::span<Acc> result(buffer.data(), std::min(kTaskColumns, writer_.width() - column));
    const int64_t begin = chunk * kChunk;
    const int64_t end = std::min(begin + kChunk, std::ssize(entries_));
    for (int64_t first = begin, stop = 0; first < end; first = stop) {
      const auto [position, row] = entries_[first];
      for (stop = first + 1; stop < end && entries_[stop].row == row;) ++stop;
      const bool is_whole = chunks_ == 1 || (first != begin && stop != end);
      prefetch_row(writer_.at(ahead_of(stop - 1).row, column), result.size());

      // Most runs in a large table have one id, which needs no buffer.
      if constexpr (kMayBePlain) {
        if (is_whole && stop == first + 1 && is_plain_) {
          prefetch_row(source_.at(ahead_of(first).position, column), result.size());
          const auto* values = source_.at(position, column);
          writer_.write_one(row, column, result.size(),
                            [=](size_t k) { return Reducer::of_one(static_cast<Acc>(values[k])); });
          continue;
        }
      }
      const uint32_t count = reduce_run(first, stop, column, result);
      if (is_whole) {
        writer_.write(row, column, result, count);
        continue;
      }
      partials_.store(2 * chunk + (first == begin ? 0 : 1), row, column, result, count);
      if (first == begin && stop == end) {
        Reducer::clear(result);
        partials_.store(2 * chunk + 1, row, column, result, 0);
      }
    }
  }

  // Returns the number of ids.
  [[nodiscard]] uint32_t reduce_run(int64_t i, int64_t stop, int64_t column,
                                    std::span<Acc> result) const {
    [[maybe_unused]] const auto values_at = [&](int64_t j) {
      prefetch_row(source_.at(ahead_of(j).position, column), result.size());
      return source_.at(entries_[j].position, column);
    };
    uint32_t count = 0;
    Reducer::clear(result);
    if constexpr (kMayBePlain) {
      for (; is_plain_ && i + 4 <= stop; i += 4, count += 4) {
        Reducer::fold_four(result, values_at(i), values_at(i + 1), values_at(i + 2),
                           values_at(i + 3));
      }
    }
    for (; i < stop; ++i) {
      prefetch_row(source_.at(ahead_of(i).position, column), result.size());
      source_.template fold<Reducer>(result, entries_[i].position, column);
      count += source_.count_at(entries_[i].position);
    }
    return count;
  }

  [[nodiscard]] Entry ahead_of(int64_t i) const {
    return entries_[std::min(i + kPrefetchDistance, std::ssize(entries_) - 1)];
  }

  std::span<const Entry> entries_;
  const Source& source_;
  Writer writer_;
  bool is_plain_;
  int64_t chunks_;
  CpuPartials<Acc> partials_;
};

template <typename Reducer, typename Source, typename Writer>
void reduce_runs_on_cpu(std::span<const Entry> entries, const Source& source,
                        const Writer& writer) {
  if (entries.empty() || writer.width() == 0) return;
  CpuPass<Reducer, Source, Writer> pass(entries, source, writer);
  const auto& partials = pass.run();
  reduce_runs_on_cpu<Reducer>(partials.entries(), partials, writer);
}

}  // namespace gpuops::segments
