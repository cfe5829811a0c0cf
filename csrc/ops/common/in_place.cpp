#include "ops/common/in_place.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <optional>
#include <ostream>

#include "ops/common/list_release.h"

namespace gpuops {
namespace {

// A tensor's name in a message, such as "out" or "ys[3]".
struct Name {
  const c10::Argument& parameter;
  std::optional<size_t> position;
};

std::ostream& operator<<(std::ostream& out, const Name& name) {
  out << name.parameter.name();
  return name.position ? out << '[' << *name.position << ']' : out;
}

// Calls `visit(tensor, position)` on an argument that is a tensor, or on each one of a list.
template <typename Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor(), std::nullopt);
  } else if (value.isTensorList()) {
    const c10::ArrayRef<c10::IValue> items = value.toListRef();
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i].toTensor().defined()) visit(items[i].toTensor(), i);
    }
  }
}

void refuse_gradients_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             torch::jit::Stack* stack) {
  const auto& parameters = op.schema().arguments();
  const auto values = torch::jit::last(*stack, parameters.size());
  const ListRelease release(op, *stack);
  const bool is_recording = c10::GradMode::is_enabled();
  for (size_t i = 0; i < parameters.size(); ++i) {
    for_each_tensor(values[i], [&](const at::Tensor& tensor, std::optional<size_t> position) {
      const Name name{parameters[i], position};
      TORCH_CHECK(!(is_recording && tensor.requires_grad()), op.schema().name(), ": ", name,
                  " requires a gradient, but in-place operators have none. ",
                  "Call it under torch.no_grad(), or detach ", name, ".");
      TORCH_CHECK(
          !tensor._fw_grad(/*level=*/0).defined(), op.schema().name(), ": ", name,
          " has a forward-mode tangent, but in-place operators have no gradient. Detach it.");
    });
  }
  const at::AutoDispatchBelowAutograd below_autograd;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

void bump_versions_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                          torch::jit::Stack* stack) {
  const auto& parameters = op.schema().arguments();
  const auto values = torch::jit::last(*stack, parameters.size());
  c10::SmallVector<c10::IValue> written;  // the call takes its arguments off the stack
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].alias_info() == nullptr || !parameters[i].alias_info()->isWrite()) continue;
    for_each_tensor(values[i], [&](const at::Tensor& tensor, std::optional<size_t> position) {
      const Name name{parameters[i], position};
      TORCH_CHECK(!tensor.is_inference() || c10::InferenceMode::is_enabled(), op.schema().name(),
                  ": ", name, " is an inference tensor, which can be written only in ",
                  "inference mode. Pass a clone.");
    });
    written.push_back(values[i]);
  }
  {
    const at::AutoDispatchBelowADInplaceOrView below_version_counting;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  for (const c10::IValue& value : written) {
    for_each_tensor(value, [](const at::Tensor& tensor, std::optional<size_t> /*position*/) {
      tensor.unsafeGetTensorImpl()->bump_version();
    });
  }
}

}  // namespace

torch::CppFunction refuse_gradients() {
  return torch::CppFunction::makeFromBoxedFunction<&refuse_gradients_kernel>();
}

torch::CppFunction bump_versions() {
  return torch::CppFunction::makeFromBoxedFunction<&bump_versions_kernel>();
}

}  // namespace gpuops
