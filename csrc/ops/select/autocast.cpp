// Under autocast PyTorch's cdist is float32 on both devices. Its topk keeps the dtype.

#include "ops/select/operators.h"

namespace gpuops::select {
namespace {

TensorPair nearest_in_float32(const at::Tensor& x, const at::Tensor& y, c10::SymInt k,
                              std::string_view metric) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::autocast_dispatch_keyset);
  const auto widened = [](const at::Tensor& points) {
    const bool is_half = points.scalar_type() == at::kHalf || points.scalar_type() == at::kBFloat16;
    return is_half ? points.to(at::kFloat) : points;
  };
  return NearestOp::call(widened(x), widened(y), std::move(k), metric);
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) { m.impl(NearestOp::name, nearest_in_float32); }
TORCH_LIBRARY_IMPL(gpuops, AutocastCPU, m) { m.impl(NearestOp::name, nearest_in_float32); }

}  // namespace gpuops::select
