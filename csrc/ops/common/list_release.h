#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/SmallVector.h>

namespace gpuops {

// Holds a boxed call's long lists of Python's tensors, and lets go of them together.
//
// torch calls an operator without the GIL, and takes it again for each such tensor that the
// arguments let go of. For a list of small tensors that costs more than the operator.
class ListRelease {
 public:
  ListRelease(const c10::OperatorHandle& op, const torch::jit::Stack& stack);
  ~ListRelease();
  ListRelease(const ListRelease&) = delete;
  ListRelease(ListRelease&&) = delete;
  ListRelease& operator=(const ListRelease&) = delete;
  ListRelease& operator=(ListRelease&&) = delete;

 private:
  c10::SmallVector<c10::IValue, 2> lists_;
};

// The boxed form of a kernel that takes lists.
template <auto kKernel>
void call_and_release_lists(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                            torch::jit::Stack* stack) {
  static const auto kernel = c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(kKernel));
  const ListRelease release(op, *stack);
  kernel.callBoxed(op, keys, stack);
}

}  // namespace gpuops
