#include "ops/common/negation.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <utility>
#include <vector>

namespace gpuops {
namespace {

void resolve_negation_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             torch::jit::Stack* stack) {
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // each view, and its plain copy
  auto value = stack->end() - std::ssize(op.schema().arguments());
  for (const c10::Argument& parameter : op.schema().arguments()) {
    const bool is_written = parameter.alias_info() != nullptr && parameter.alias_info()->isWrite();
    const auto resolved = [&](const at::Tensor& tensor) {
      if (!tensor.is_neg()) return tensor;
      at::Tensor plain = tensor.clone();
      if (is_written) written.emplace_back(tensor, plain);
      return plain;
    };
    if (value->isTensor()) {
      *value = resolved(value->toTensor());
    } else if (value->isTensorList()) {
      std::vector<at::Tensor> items = value->toTensorVector();
      for (at::Tensor& item : items) item = resolved(item);
      *value = std::move(items);
    }
    ++value;
  }
  op.redispatchBoxed(
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::Negative),
      stack);
  for (const auto& [view, plain] : written) view.copy_(plain);
}

}  // namespace

torch::CppFunction resolve_negation() {
  return torch::CppFunction::makeFromBoxedFunction<&resolve_negation_kernel>();
}

}  // namespace gpuops
