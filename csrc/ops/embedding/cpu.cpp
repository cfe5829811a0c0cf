#include <ATen/Parallel.h>

#include <algorithm>

#include "kernels/common/integer_math.h"
#include "ops/common/dispatch.h"
#include "ops/embedding/backend.h"
#include "ops/embedding/cpu_entries.h"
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

struct CpuBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out) {
    dispatch_floating(dtype_of(weight),
                      [&]<typename T>() { copy_rows(weight, ids, out.mutable_data_ptr<T>()); });
  }

  static void accumulate(const char* op, const at::Tensor& /*table*/, const AccumulateArgs& args) {
    sum_runs_on_cpu(sorted_entries(op, args), args);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::embedding
