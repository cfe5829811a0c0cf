#include <ATen/Parallel.h>

#include <algorithm>

#include "ops/embedding/backend.h"
#include "ops/segments/cpu_sums.h"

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
      const uint32_t row =
          segments::checked_row(Embedding::name, "indices", ids, static_cast<uint32_t>(i));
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
  static void look_up(const at::Tensor& weight, const Ids& ids, const at::Tensor& out) {
    dispatch_floating(dtype_of(weight),
                      [&]<typename T>() { copy_rows(weight, ids, out.mutable_data_ptr<T>()); });
  }

  static void sum_rows(const char* op, const at::Tensor& /*grad*/, const Job& job) {
    segments::sum_on_cpu<segments::CpuRowSource>(segments::sorted_entries(op, job), job);
  }

  static uint32_t read(const uint32_t* number) { return *number; }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::embedding
