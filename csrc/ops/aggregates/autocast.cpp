// Under autocast torch.mm runs in the lower precision. multi_dot promotes its items in any case.

#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include <vector>

#include "ops/aggregates/checks.h"
#include "ops/aggregates/operators.h"

namespace gpuops::aggregates {
namespace {

using at::autocast::cached_cast;

template <c10::DeviceType kDevice>
std::vector<at::Tensor> mm_autocast(ListArgument lhs, ListArgument rhs) {
  const c10::impl::ExcludeDispatchKeyGuard guard(
      at::autocast::get_autocast_dispatch_key_from_device_type(kDevice));
  const at::ScalarType dtype = at::autocast::get_autocast_dtype(kDevice);
  return Mm::call(cached_cast(dtype, lhs, kDevice), cached_cast(dtype, rhs, kDevice));
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) { m.impl(Mm::name, mm_autocast<at::kCUDA>); }

TORCH_LIBRARY_IMPL(gpuops, AutocastCPU, m) { m.impl(Mm::name, mm_autocast<at::kCPU>); }

}  // namespace gpuops::aggregates
