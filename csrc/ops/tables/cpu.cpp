// One thread takes a whole row: it sums the row's gradient, as a tree, and applies the rule.

#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>

#include <bit>

#include "kernels/tables/rules.h"
#include "ops/common/cpu_rows.h"
#include "ops/common/dispatch.h"
#include "ops/segments/cpu_group.h"
#include "ops/tables/backend.h"

namespace gpuops::tables {
namespace {

using Run = std::span<const segments::Entry>;

template <typename T>
class CpuUpdater {
  using Acc = at::opmath_type<T>;

 public:
  CpuUpdater(const Step& step, const Table& table)
      : gradients_(step.gradients), options_(step.options), dtype_(step.dtype), table_(table) {}

  // A task takes the rows whose first entries lie in its range.
  void update(Run entries) const {
    const int64_t grain = ceil_div(kElementsPerThread, table_.width);
    at::parallel_for(0, std::ssize(entries), grain, [&](int64_t at, int64_t end) {
      std::vector<Acc> sum(table_.width);
      while (at > 0 && at < end && entries[at].row == entries[at - 1].row) ++at;
      for (int64_t stop = at; at < end; at = stop) {
        while (stop < std::ssize(entries) && entries[stop].row == entries[at].row) ++stop;
        std::ranges::fill(sum, 0);
        add_up(entries.subspan(at, stop - at), sum);
        apply(entries[at].row - table_.first_key, sum);
      }
    });
  }

 private:
  void add_up(Run run, std::span<Acc> sum) const {
    if (run.size() > kChunk) {
      const size_t half = std::bit_floor(run.size() - 1);
      std::vector<Acc> later(sum.size());
      add_up(run.first(half), sum);
      add_up(run.subspan(half), later);
      return add_row(sum, later.data(), 1);
    }
    const auto* shares = static_cast<const Acc*>(gradients_.shares);
    for (const auto [position, key] : run) {
      const int64_t place = gradients_.places[position];
      const Acc share = shares != nullptr ? shares[position] : 1;
      if (gradients_.dtype == dtype_) {
        add_row(sum, static_cast<const T*>(gradients_.values) + place, 1, share);
      } else {
        add_row(sum, static_cast<const Acc*>(gradients_.values) + place, 1, share);
      }
    }
  }

  void apply(uint32_t row, std::span<Acc> steps) const {
    const int64_t first = int64_t{row} * table_.width;
    const auto eps = static_cast<Acc>(options_.eps);
    const auto state = [&](int which, int64_t at) -> Acc& {
      return static_cast<Acc*>(table_.states[which])[at];
    };
    auto rate = static_cast<Acc>(table_.rate);
    double squares = 0;
    for (int64_t k = 0; k < table_.width; ++k) {
      Acc& step = steps[k] *= table_.factor;
      squares += static_cast<double>(step) * step;
      if (options_.rule == Rule::kAdagrad) step = adagrad(step, state(0, first + k), eps);
      if (options_.rule == Rule::kAdam)
        step = adam(step, state(0, first + k), state(1, first + k), options_);
    }
    if (options_.rule == Rule::kRowSquares) {
      state(0, row) += static_cast<Acc>(squares);
      return;
    }
    if (options_.rule == Rule::kRowwiseAdagrad) {
      rate = over_root(rate, state(0, row) += static_cast<Acc>(squares * table_.square_share), eps);
    }
    T* weights = static_cast<T*>(table_.weights) + first;
    for (int32_t k = 0; k < table_.width; ++k) {
      Acc value = static_cast<Acc>(weights[k]) - rate * steps[k];
      if constexpr (sizeof(T) == 2) {
        if (options_.rounds_stochastically)
          value = rounded_at_random(value, dtype_, noise_of(table_.seed, row), k);
      }
      weights[k] = static_cast<T>(value);
    }
  }

  const Gradients& gradients_;
  const Options& options_;
  Dtype dtype_;
  Table table_;
};

struct CpuBackend {
  static void update(const at::Tensor& /*grad*/, const Step& step) {
    const auto& [tables, dtype, gradients, options] = step;
    const segments::Entries entries =
        segments::sorted_entries(Update::name, {.ids = gradients.keys});
    const auto entries_of = [&](const Table& table) {
      const auto bound = [&](uint32_t key) {
        return std::ranges::lower_bound(entries, key, {}, &segments::Entry::row);
      };
      return Run(bound(table.first_key), bound(table.end_key));
    };
    for (const Table& table : tables) {
      for (const auto [position, key] : entries_of(table)) {
        const int64_t place = step.gradients.places[position];
        TORCH_CHECK_INDEX(0 <= place && place <= step.gradients.size - table.width,
                          "gpuops::", Update::name, ": places has ", place, " at position ",
                          position, ", which is outside grad");
      }
    }
    double lr = options.lr;
    if (options.lr_scale != nullptr) {
      dispatch_floating(options.lr_scale_dtype, [&]<typename T>() {
        lr *= static_cast<double>(*static_cast<const T*>(step.options.lr_scale));
      });
    }
    for (const Table& table : tables) {
      const Table begun = begin_step(table, options, lr);
      if (table.width == 0) continue;
      dispatch_floating(
          dtype, [&]<typename T>() { CpuUpdater<T>(step, begun).update(entries_of(table)); });
    }
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { m.impl(Update::name, TORCH_FN(update<CpuBackend>)); }

}  // namespace gpuops::tables
