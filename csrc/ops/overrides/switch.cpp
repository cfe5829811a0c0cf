// Turns the overrides on and off, and reports what they did.

#include <c10/util/Exception.h>

#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "ops/common/scatter_operators.h"
#include "ops/overrides/backends.h"
#include "ops/overrides/verdict.h"

namespace gpuops::overrides {
namespace {

// The dispatcher has the overrides for as long as this lives.
class Registration {
 public:
  Registration() {
    Silence silence;  // of the warning that a kernel is overridden
    const c10::WarningUtils::WarningHandlerGuard guard(&silence);
    override_cpu(cpu_);
    override_cuda(cuda_);
  }

 private:
  struct Silence final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };

  torch::Library cpu_{torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__};
  torch::Library cuda_{torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__};
};

// It is on while any thread holds it, so one thread's block does not end another's.
class Switch {
 public:
  // Never destroyed, since other threads may run operators while the process exits.
  static Switch& only() {
    static auto* const instance = new Switch;
    return *instance;
  }

  // Returns whether this thread held it before.
  bool hold(bool holds) {
    const std::lock_guard lock(mutex_);
    const std::thread::id thread = std::this_thread::get_id();
    const bool held = holds ? !holders_.insert(thread).second : holders_.erase(thread) > 0;
    if (holders_.empty()) {
      registration_.reset();
    } else if (!registration_) {
      registration_ = std::make_unique<Registration>();
    }
    return held;
  }

  void release_all() {
    const std::lock_guard lock(mutex_);
    holders_.clear();
    registration_.reset();
  }

  bool is_on() {
    const std::lock_guard lock(mutex_);
    return registration_ != nullptr;
  }

 private:
  std::mutex mutex_;
  std::set<std::thread::id> holders_;
  std::unique_ptr<Registration> registration_;
};

bool hold_switch(bool holds) { return Switch::only().hold(holds); }

void switch_report(const c10::OperatorHandle& /*op*/, torch::jit::Stack* stack) {
  c10::impl::GenericList lines(c10::AnyType::get());
  for (const auto& [call, reason, count, is_repeatable] : report()) {
    lines.emplace_back(c10::ivalue::Tuple::create({call, reason, count, is_repeatable}));
  }
  stack->emplace_back(std::move(lines));
}

// What the compiler's pass calls, so that a report counts it.
at::Tensor fused_propagate(const at::Tensor& x, Maybe source, const at::Tensor& target,
                           c10::SymInt size, std::string_view reduce, Maybe weight,
                           const at::Tensor& by_target) {
  if (!x.is_meta()) record(Call::kFused, Verdict::kTaken);
  return carry(x, source, target, std::move(size), reduce, weight, by_target);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops_runtime, m) {
  m.def("hold_switch(bool holds) -> bool", hold_switch);
  m.def("disable() -> ()", disable);
  m.def("is_enabled() -> bool", is_enabled);
  m.def("report() -> Any[]", torch::CppFunction::makeFromBoxedFunction<&switch_report>());
  m.def(
      "propagate(Tensor x, Tensor? source, Tensor target, SymInt size, str reduce, "
      "Tensor? weight, Tensor by_target) -> Tensor");
  for (const auto key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA, c10::DispatchKey::Meta}) {
    m.impl("propagate", key, TORCH_FN(fused_propagate));
  }
}

}  // namespace gpuops::overrides

namespace gpuops {

using namespace overrides;

void enable() { Switch::only().hold(true); }
void disable() { Switch::only().release_all(); }
bool is_enabled() { return Switch::only().is_on(); }

EnableGuard::EnableGuard() : was_held_(Switch::only().hold(true)) {}
EnableGuard::~EnableGuard() { Switch::only().hold(was_held_); }

std::vector<CallCount> report() {
  std::vector<CallCount> lines;
  for (size_t call = 0; call < kCallNames.size(); ++call) {
    for (size_t reason = 0; reason < kReasons.size(); ++reason) {
      const auto verdict = static_cast<Verdict>(reason);
      const int64_t count = count_of(static_cast<Call>(call), verdict);
      if (count > 0) {
        lines.push_back({kCallNames.at(call), kReasons.at(reason), count, is_repeatable(verdict)});
      }
    }
  }
  return lines;
}

}  // namespace gpuops
