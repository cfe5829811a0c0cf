// Reads the table's rows for bags. One thread takes a whole bag, in an order fixed by its length.

#include "ops/bags/cpu_pool.h"

#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "ops/bags/cpu_members.h"
#include "ops/common/cpu_rows.h"
#include "ops/common/dispatch.h"
#include "ops/segments/cpu_group.h"

namespace gpuops::bags {
namespace {

// The table rows of the ids that lie in bags.
template <typename T>
class MemberRows {
 public:
  MemberRows(const char* op, const TableView& table, const Ids& ids, uint32_t count)
      : table_(table), rows_(count) {
    at::parallel_for(0, count, kElementsPerThread, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        rows_[i] = segments::checked_row(op, "indices", ids, static_cast<uint32_t>(i));
      }
    });
  }

  // Calls `visit(position, row)` for the ids that are not padding, in order.
  template <typename Visit>
  void for_each(uint32_t begin, uint32_t end, const Visit& visit) const {
    const auto* data = static_cast<const T*>(table_.data);
    with_wide_vectors([&] {
      for (uint32_t position = begin; position < end; ++position) {
        const size_t ahead = std::min<size_t>(position + kPrefetchDistance, rows_.size() - 1);
        prefetch_row(data + rows_[ahead] * table_.row_stride, table_.width);
        if (rows_[position] == table_.num_rows) continue;
        visit(position, data + rows_[position] * table_.row_stride);
      }
    });
  }

 private:
  TableView table_;
  std::vector<uint32_t> rows_;
};

template <typename T>
class Pooler {
  using Acc = at::opmath_type<T>;

 public:
  Pooler(const char* op, const PoolArgs& args)
      : args_(args),
        bounds_(checked_bounds(op, args.bags, args.ids.count)),
        rows_(op, args.table, args.ids, bounds_.back()) {}

  void run() const {
    const int64_t width = args_.table.width;
    parallel_over_bags(bounds_, width, [&](int64_t first, int64_t end) {
      std::vector<Acc> buffer(width);
      const std::span<Acc> pooled(buffer);
      for (int64_t bag = first; bag < end; ++bag) {
        std::ranges::fill(pooled, 0);
        if (args_.bags.mode == BagMode::kMax) {
          find_max(bounds_[bag], bounds_[bag + 1], pooled, args_.max_positions + bag * width);
        } else {
          const uint32_t size = add_up(bounds_[bag], bounds_[bag + 1], pooled);
          if (args_.bags.mode == BagMode::kMean && size > 1) {
            for (Acc& value : pooled) value /= static_cast<Acc>(size);
          }
        }
        store_row(static_cast<T*>(args_.out) + bag * (width + args_.out_gap), 1, pooled);
      }
    });
  }

 private:
  // Adds to `sum`, as a tree over chunks. Returns how many ids were not padding.
  [[nodiscard]] uint32_t add_up(uint32_t begin, uint32_t end, std::span<Acc> sum) const {
    if (end - begin > kChunk) {
      const uint32_t middle = begin + std::bit_floor(end - begin - 1);
      std::vector<Acc> later(sum.size());
      const uint32_t size = add_up(begin, middle, sum) + add_up(middle, end, later);
      add_row(sum, later.data(), 1);
      return size;
    }
    uint32_t size = 0;
    rows_.for_each(begin, end, [&](uint32_t position, const T* row) {
      add_row(sum, row, args_.table.column_stride, weight_at<T, Acc>(args_.bags, position));
      ++size;
    });
    return size;
  }

  // As in PyTorch, the first id wins until a greater value comes, so only its NaN is kept.
  void find_max(uint32_t begin, uint32_t end, std::span<Acc> best, int32_t* winners) const {
    std::fill_n(winners, best.size(), -1);
    const int64_t stride = args_.table.column_stride;
    rows_.for_each(begin, end, [=](uint32_t position, const T* row) {
      for (size_t k = 0; k < best.size(); ++k) {
        const auto value = static_cast<Acc>(row[k * stride]);
        const bool is_greater = value > best[k];
        const bool wins = winners[k] < 0 || is_greater;
        best[k] = wins ? value : best[k];
        winners[k] = wins ? static_cast<int32_t>(position) : winners[k];
      }
    });
  }

  PoolArgs args_;
  BagBounds bounds_;
  MemberRows<T> rows_;
};

// The lanes are independent sums, which the compiler may vectorise. Long rows are split as a tree.
template <typename T, typename Acc = at::opmath_type<T>>
Acc dot(const T* a, int64_t a_stride, const T* b, int64_t b_stride, int64_t size) {
  constexpr int64_t kLanes = 8;
  if (size > kLanes * kChunk) {
    const int64_t half = size / 2;
    return dot(a, a_stride, b, b_stride, half) +
           dot(a + half * a_stride, a_stride, b + half * b_stride, b_stride, size - half);
  }
  std::array<Acc, kLanes> lanes{};
  const auto product = [&](int64_t k) {
    return static_cast<Acc>(a[k * a_stride]) * static_cast<Acc>(b[k * b_stride]);
  };
  int64_t k = 0;
  for (; k + kLanes <= size; k += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] += product(k + lane);
  }
  for (; k < size; ++k) lanes[k % kLanes] += product(k);
  return std::accumulate(lanes.begin(), lanes.end(), Acc{0});
}

template <typename T, typename Out>
void write_dots(const char* op, const BagDotsArgs& args) {
  const BagBounds bounds = checked_bounds(op, args.bags, args.ids.count);
  const MemberRows<T> rows(op, args.table, args.ids, bounds.back());
  Out* out = static_cast<Out*>(args.out);
  std::fill_n(out, args.ids.count, Out{});
  parallel_over_bags(bounds, args.table.width, [&](int64_t first, int64_t end) {
    for (int64_t bag = first; bag < end; ++bag) {
      const T* grad = static_cast<const T*>(args.grad.data) + args.grad.rows.offset_of(bag);
      rows.for_each(bounds[bag], bounds[bag + 1], [&](uint32_t position, const T* row) {
        out[position] = static_cast<Out>(
            dot(row, args.table.column_stride, grad, args.grad.column_stride, args.table.width));
      });
    }
  });
}

}  // namespace

void pool_on_cpu(const char* op, const PoolArgs& args) {
  dispatch_floating(args.table.dtype, [&]<typename T>() { Pooler<T>(op, args).run(); });
}

void bag_dots_on_cpu(const char* op, const BagDotsArgs& args) {
  dispatch_floating(args.table.dtype, [&]<typename T>() {
    if (args.out_dtype == args.table.dtype) return write_dots<T, T>(op, args);
    write_dots<T, at::opmath_type<T>>(op, args);
  });
}

}  // namespace gpuops::bags
