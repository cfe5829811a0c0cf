#include <ATen/Parallel.h>
#include <ATen/ops/_embedding_bag_dense_backward_cpu_dispatch.h>
#include <ATen/ops/_index_put_impl_cpu_dispatch.h>
#include <ATen/ops/embedding_dense_backward_cpu_dispatch.h>
#include <ATen/ops/index_add_cpu_dispatch.h>
#include <ATen/ops/index_reduce_cpu_dispatch.h>
#include <ATen/ops/put_cpu_dispatch.h>
#include <ATen/ops/scatter_add_cpu_dispatch.h>
#include <ATen/ops/scatter_cpu_dispatch.h>
#include <ATen/ops/scatter_reduce_cpu_dispatch.h>

#include "ops/common/cpu_rows.h"
#include "ops/overrides/backends.h"
#include "ops/overrides/kernels.h"

namespace gpuops::overrides {

void override_cpu(torch::Library& aten) { GPUOPS_OVERRIDE_ACCUMULATIONS(aten, at::cpu); }

void flat_ids_on_cpu(const FlatIds& ids, const at::Tensor& out) {
  auto* flat = out.mutable_data_ptr<int64_t>();
  at::parallel_for(0, ids.count, kElementsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) flat[position] = ids[position];
  });
}

}  // namespace gpuops::overrides
