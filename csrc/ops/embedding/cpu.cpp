#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "kernels/common/integer_math.h"
#include "ops/common/dispatch.h"
#include "ops/embedding/backend.h"
#include "ops/embedding/bag_backend.h"
#include "ops/embedding/bag_work.h"
#include "ops/embedding/cpu_bags.h"
#include "ops/embedding/cpu_entries.h"
#include "ops/embedding/cpu_pool.h"
#include "ops/embedding/cpu_rows.h"
#include "ops/embedding/cpu_sum_runs.h"

namespace gpuops::embedding {
namespace {

template <typename T>
void copy_rows(const at::Tensor& weight, const Ids& ids, T* out) {
  const T* table = weight.const_data_ptr<T>();
  const int64_t width = weight.size(1);
  const int64_t row_stride = weight.stride(0);
  const int64_t column_stride = weight.stride(1);
  const int64_t grain = ceil_div(kElementsPerThread, std::max<int64_t>(width, 1));
  at::parallel_for(0, ids.count, grain, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint32_t row = checked_row(kEmbedding, "indices", ids, static_cast<uint32_t>(i));
      T* target = out + i * width;
      if (row == ids.num_rows) {  // in another shard
        std::fill_n(target, width, T{});
      } else if (column_stride == 1) {
        std::copy_n(table + row * row_stride, width, target);
      } else {
        for (int64_t k = 0; k < width; ++k) target[k] = table[row * row_stride + k * column_stride];
      }
    }
  });
}

// What a call adds up, once all of its values have been checked.
struct Addends {
  Addends(const char* op, Job args) {
    if (args.bags != nullptr) {
      const BagBounds bounds = checked_bounds(op, *args.bags, args.ids.count);
      if (args.bags->max_positions != nullptr) {
        check_max_positions(op, *args.bags, bounds, args.table.width);
      }
      members = list_members(bounds, args.ids);
      args.ids.count = bounds.back();
    }
    entries = sorted_entries(op, args);
  }

  Entries entries;
  BagMembers members;
};

// Replaces each entry's row by its place in the returned list of distinct rows.
std::vector<uint32_t> rank_rows(Entries& entries) {
  std::vector<uint32_t> rows;
  for (Entry& entry : entries) {
    if (rows.empty() || rows.back() != entry.row) rows.push_back(entry.row);
    entry.row = static_cast<uint32_t>(rows.size() - 1);
  }
  return rows;
}

struct CpuBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out) {
    dispatch_floating(dtype_of(weight),
                      [&]<typename T>() { copy_rows(weight, ids, out.mutable_data_ptr<T>()); });
  }

  static void accumulate(const char* op, const at::Tensor& /*table*/, const Job& args) {
    const Addends addends(op, args);
    sum_runs_on_cpu(addends.entries, addends.members, args);
  }

  static SparseRows sum_hit_rows(const char* op, const at::Tensor& grad, Job args) {
    Addends addends(op, args);
    const std::vector<uint32_t> rows = rank_rows(addends.entries);
    SparseRows hit = allocate_hit_rows(std::ssize(rows), grad, args);
    std::ranges::copy(rows, hit.rows.mutable_data_ptr<int64_t>());
    sum_runs_on_cpu(addends.entries, addends.members, args);
    return hit;
  }

  static void pool(const char* op, const at::Tensor& /*weight*/, const PoolArgs& args) {
    pool_on_cpu(op, args);
  }

  static void dots(const at::Tensor& /*out*/, const BagDotsArgs& args) {
    bag_dots_on_cpu(kBagDots, args);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) {
  Operators<CpuBackend>::register_in(m);
  BagOperators<BagWork<CpuBackend>>::register_in(m);
}

}  // namespace gpuops::embedding
