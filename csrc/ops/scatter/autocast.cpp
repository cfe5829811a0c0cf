// Under autocast on CUDA, PyTorch's softmax is float32. Its scatters keep their dtype.

#include "ops/scatter/operators.h"

namespace gpuops::scatter {
namespace {

template <typename Op, typename Last>
at::Tensor in_float32(const at::Tensor& src, const at::Tensor& index, c10::SymInt size, Last last) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastCUDA);
  const bool is_half = src.scalar_type() == at::kHalf || src.scalar_type() == at::kBFloat16;
  return Op::call(is_half ? src.to(at::kFloat) : src, index, std::move(size), last);
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) {
  m.impl(Softmax::name, in_float32<Softmax, int64_t>);
  m.impl(GroupedSoftmax::name, in_float32<GroupedSoftmax, Maybe>);
}

}  // namespace gpuops::scatter
