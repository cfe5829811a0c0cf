#include "ops/common/in_place.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

namespace gpuops {
namespace {

template <typename Visit>
void for_each_tensor(const c10::OperatorHandle& op, const torch::jit::Stack& stack, Visit visit) {
  const auto& parameters = op.schema().arguments();
  const auto values = torch::jit::last(stack, parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (values[i].isTensor() && values[i].toTensor().defined()) {
      visit(parameters[i], values[i].toTensor());
    }
  }
}

void refuse_gradients_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             torch::jit::Stack* stack) {
  for_each_tensor(op, *stack, [&](const c10::Argument& parameter, const at::Tensor& tensor) {
    TORCH_CHECK(!(tensor.requires_grad() && c10::GradMode::is_enabled()), op.schema().name(), ": ",
                parameter.name(), " requires a gradient, but in-place operators have none. ",
                "Call it under torch.no_grad(), or detach ", parameter.name(), ".");
    TORCH_CHECK(!tensor._fw_grad(/*level=*/0).defined(), op.schema().name(), ": ", parameter.name(),
                " has a forward-mode tangent, but in-place operators have no gradient. Detach it.");
  });
  const at::AutoDispatchBelowAutograd below_autograd;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

void bump_versions_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                          torch::jit::Stack* stack) {
  c10::SmallVector<at::Tensor> written;
  for_each_tensor(op, *stack, [&](const c10::Argument& parameter, const at::Tensor& tensor) {
    if (parameter.alias_info() == nullptr || !parameter.alias_info()->isWrite()) return;
    TORCH_CHECK(!tensor.is_inference() || c10::InferenceMode::is_enabled(), op.schema().name(),
                ": ", parameter.name(), " is an inference tensor, which can be written only in ",
                "inference mode. Pass a clone.");
    written.push_back(tensor);
  });
  {
    const at::AutoDispatchBelowADInplaceOrView below_version_counting;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  for (const at::Tensor& tensor : written) tensor.unsafeGetTensorImpl()->bump_version();
}

}  // namespace

torch::CppFunction refuse_gradients() {
  return torch::CppFunction::makeFromBoxedFunction<&refuse_gradients_kernel>();
}

torch::CppFunction bump_versions() {
  return torch::CppFunction::makeFromBoxedFunction<&bump_versions_kernel>();
}

}  // namespace gpuops
