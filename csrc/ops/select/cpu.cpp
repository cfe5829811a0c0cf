// One thread takes a whole slice or a whole query, and keeps the best items as it goes.

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "kernels/common/key_order.h"
#include "kernels/select/items.h"
#include "kernels/select/metrics.h"
#include "ops/common/cpu_rows.h"
#include "ops/common/dispatch.h"
#include "ops/select/backend.h"

namespace gpuops::select {
namespace {

// Collects items below a bar, and lowers the bar whenever it has twice as many as it needs.
template <typename Item>
class Best {
 public:
  explicit Best(uint32_t k) : k_(k) {}

  void restart() {
    items_.clear();
    bar_ = kWorst<Item>;
  }

  void offer(Item item) {
    if (item > bar_) return;
    items_.push_back(item);
    if (items_.size() == 2 * k_ + 16) cut();
  }

  const std::vector<Item>& sorted() {
    cut();
    std::ranges::sort(items_);
    return items_;
  }

 private:
  void cut() {
    std::ranges::nth_element(items_, items_.begin() + static_cast<int64_t>(k_ - 1));
    items_.resize(k_);
    bar_ = items_.back();
  }

  size_t k_;
  std::vector<Item> items_;
  Item bar_ = kWorst<Item>;
};

void write_index(const TopK& problem, int64_t at, uint32_t position) {
  dispatch_bits(size_of(problem.index_dtype),
                [&]<typename Bits>() { static_cast<Bits*>(problem.indices)[at] = position; });
}

template <typename Bits>
void select_in_slices(const TopK& problem, int64_t begin, int64_t end) {
  const KeyOrder<RankOf<Bits>> order(problem.dtype, problem.largest);
  Best<ItemOf<RankOf<Bits>>> best(problem.k);
  for (int64_t slice = begin; slice < end; ++slice) {
    const Bits* keys = static_cast<const Bits*>(problem.source) + problem.starts.offset_of(slice);
    best.restart();
    for (uint32_t position = 0; position < problem.length; ++position) {
      best.offer(item_of(order.rank_of(keys[position * problem.stride]), position));
    }
    int64_t at = problem.result_start(slice);
    for (const auto item : best.sorted()) {
      const auto position = static_cast<uint32_t>(item);
      static_cast<Bits*>(problem.values)[at] = keys[position * problem.stride];
      write_index(problem, at, position);
      at += problem.inner;
    }
  }
}

template <typename T>
const T* point_of(const Points& points, int64_t batch, int64_t number) {
  return static_cast<const T*>(points.data) + points.starts.offset_of(batch) +
         number * points.point_stride;
}

// Sums are float64. Several points go at once, so that their additions overlap.
template <typename T, Metric kMetric>
void search(const Nearest& problem, int64_t begin, int64_t end) {
  constexpr int64_t kAtOnce = 8;
  const Points& points = problem.points;
  const KeyOrder<uint64_t> order(Dtype::kFloat64, kMetric == Metric::kDot);
  Best<ItemOf<uint64_t>> best(problem.k);
  for (int64_t query = begin; query < end; ++query) {
    const int64_t batch = query / problem.queries.count;
    const T* x = point_of<T>(problem.queries, batch, query % problem.queries.count);
    best.restart();
    for (int64_t first = 0; first < points.count; first += kAtOnce) {
      const int64_t count = std::min(kAtOnce, points.count - first);
      const T* y = point_of<T>(points, batch, first);
      std::array<double, kAtOnce> sums = {};
      for (int64_t column = 0; column < problem.width; ++column) {
        const auto own = static_cast<double>(x[column * problem.queries.column_stride]);
        for (int64_t i = 0; i < kAtOnce; ++i) {
          const T other =
              y[std::min(i, count - 1) * points.point_stride + column * points.column_stride];
          sums[i] = add_term<kMetric>(sums[i], own, static_cast<double>(other));
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        best.offer(item_of(order.rank_of(std::bit_cast<uint64_t>(sums[i])), first + i));
      }
    }
    int64_t at = query * problem.k;
    for (const auto item : best.sorted()) {
      const auto sum = std::bit_cast<double>(order.bits_of(rank_in<uint64_t>(item)));
      static_cast<T*>(problem.distances)[at] = static_cast<T>(distance_of(kMetric, sum));
      problem.indices[at++] = static_cast<uint32_t>(item);
    }
  }
}

struct CpuBackend {
  static void topk(const TopK& problem, const TopKTensors& /*tensors*/) {
    const int64_t grain = ceil_div(kElementsPerThread, problem.length);
    dispatch_bits(size_of(problem.dtype), [&]<typename Bits>() {
      at::parallel_for(0, problem.slices, grain, [&](int64_t begin, int64_t end) {
        select_in_slices<Bits>(problem, begin, end);
      });
    });
  }

  static void nearest(const Nearest& problem, const at::Tensor& /*distances*/) {
    const int64_t grain = ceil_div(kElementsPerThread, problem.points.count * (problem.width + 1));
    dispatch_floating(problem.dtype, [&]<typename T>() {
      dispatch_metric(problem.metric, [&]<Metric kMetric>() {
        at::parallel_for(
            0, problem.batches * problem.queries.count, grain,
            [&](int64_t begin, int64_t end) { search<T, kMetric>(problem, begin, end); });
      });
    });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::select
