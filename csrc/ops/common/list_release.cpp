#include "ops/common/list_release.h"

#include <dlfcn.h>

namespace gpuops {
namespace {

constexpr size_t kMinLength = 8;

// Whether letting go of the list would take the GIL anyway, so that taking it can add no deadlock.
bool is_last_hold_on_python_tensors(const c10::IValue& value) {
  if (!value.isTensorList() || value.use_count() > 1) return false;
  const c10::ArrayRef<c10::IValue> items = value.toListRef();
  if (items.size() < kMinLength) return false;
  const at::Tensor& first = items[0].toTensor();
  return first.use_count() == 2 &&
         first.unsafeGetTensorImpl()->pyobj_slot()->load_pyobj() != nullptr;
}

// The library links no Python. But a tensor with a Python object means that the process has one.
template <typename Signature>
Signature* python_function(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

ListRelease::ListRelease(const c10::OperatorHandle& op, const torch::jit::Stack& stack) {
  for (const c10::IValue& value : torch::jit::last(stack, op.schema().arguments().size())) {
    if (is_last_hold_on_python_tensors(value)) lists_.push_back(value);
  }
}

ListRelease::~ListRelease() {
  if (lists_.empty()) return;
  static auto* const take_gil = python_function<int()>("PyGILState_Ensure");
  static auto* const give_gil_back = python_function<void(int)>("PyGILState_Release");
  const int state = take_gil();
  lists_.clear();
  give_gil_back(state);
}

}  // namespace gpuops
