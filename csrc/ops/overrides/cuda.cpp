#include "kernels/overrides/launch.h"
#include "ops/common/gpu.h"
#include "ops/overrides/backends.h"
#include "ops/overrides/faster.h"
#include "ops/overrides/kernels.h"

#ifndef GPUOPS_CPU_ONLY_BECAUSE
#include <ATen/ops/_embedding_bag_dense_backward_cuda_dispatch.h>
#include <ATen/ops/_index_put_impl_cuda_dispatch.h>
#include <ATen/ops/amax_cuda_dispatch.h>
#include <ATen/ops/amin_cuda_dispatch.h>
#include <ATen/ops/embedding_dense_backward_cuda_dispatch.h>
#include <ATen/ops/gather_cuda_dispatch.h>
#include <ATen/ops/index_add_cuda_dispatch.h>
#include <ATen/ops/index_cuda_dispatch.h>
#include <ATen/ops/index_reduce_cuda_dispatch.h>
#include <ATen/ops/index_select_cuda_dispatch.h>
#include <ATen/ops/mean_cuda_dispatch.h>
#include <ATen/ops/put_cuda_dispatch.h>
#include <ATen/ops/scatter_add_cuda_dispatch.h>
#include <ATen/ops/scatter_cuda_dispatch.h>
#include <ATen/ops/scatter_reduce_cuda_dispatch.h>
#include <ATen/ops/sort_cuda_dispatch.h>
#include <ATen/ops/sum_cuda_dispatch.h>
#include <ATen/ops/topk_cuda_dispatch.h>
#endif

namespace gpuops::overrides {

void override_cuda([[maybe_unused]] torch::Library& aten) {
#ifndef GPUOPS_CPU_ONLY_BECAUSE
  GPUOPS_OVERRIDE_ACCUMULATIONS(aten, at::cuda);
  aten.impl("index.Tensor", TORCH_FN(Attempt<faster_index>::or_else<at::cuda::index>));
  aten.impl("index_select",
            TORCH_FN(Attempt<faster_index_select>::or_else<at::cuda::index_select>));
  aten.impl("gather", TORCH_FN(Attempt<faster_gather>::or_else<at::cuda::gather>));
  aten.impl("sum.dim_IntList", TORCH_FN(Attempt<faster_sum>::or_else<at::cuda::sum>));
  aten.impl("mean.dim", TORCH_FN(Attempt<faster_mean>::or_else<at::cuda::mean>));
  aten.impl("amax", TORCH_FN(Attempt<faster_amax>::or_else<at::cuda::amax>));
  aten.impl("amin", TORCH_FN(Attempt<faster_amin>::or_else<at::cuda::amin>));
  aten.impl("sort.stable", TORCH_FN(Attempt<faster_sort>::or_else<at::cuda::sort>));
  aten.impl("topk", TORCH_FN(Attempt<faster_topk>::or_else<at::cuda::topk>));
#endif
}

void flat_ids_on_cuda(const FlatIds& ids, const at::Tensor& out) {
  Gpu(out).run([&](auto stream) { launch_flat_ids(ids, out.mutable_data_ptr<int64_t>(), stream); });
}

}  // namespace gpuops::overrides
