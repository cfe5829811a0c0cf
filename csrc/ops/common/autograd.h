// The autograd wiring of every out-of-place operator.
//
// torch.func refuses torch::autograd::Function, so the node here is wired as ATen's generated nodes
// are. An operator supplies a formula, which may call dispatcher operators only:
//
//   variable_list formula(const Upstream& upstream, const at::Tensor& saved, bool option);
//   record_backward<formula>("SomeBackward", {input}, {output}, saved, option);
//
// A saved list of tensors holds inputs only, all of them defined.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <tuple>
#include <utility>
#include <vector>

#include "ops/common/node_compatibility.h"

namespace gpuops {

using torch::autograd::variable_list;

struct Upstream {
  const variable_list& grads;   // of the outputs; at least one is defined
  std::vector<bool> needs;      // which inputs want a gradient
  torch::autograd::Node* node;  // null under compiled autograd
};

// `Base` lets a family keep state of its own in the node.
template <auto kFormula, typename Base, typename... Saved>
class BackwardNode final : public Base {
 public:
  BackwardNode(const char* name, const variable_list& inputs)
      : Base(torch::autograd::collect_next_edges(inputs)), name_(name) {}

  // Call after the outputs have their history, so that a saved output is known as one.
  void save(const Saved&... values) { saved_ = Slots(to_slot(values)...); }

  std::string name() const override { return name_; }

  variable_list apply(variable_list&& grads) override {
    const std::lock_guard lock(this->mutex_);
    return run({grads, needs(), this}, unpack_all());
  }

  void release_variables() override {
    const std::lock_guard lock(this->mutex_);
    for_each_slot(saved_, [](auto& slot) {
      if constexpr (kIsTensor<decltype(slot)>) slot.variable.reset_data();
      if constexpr (kIsList<decltype(slot)>) {
        for (auto& variable : slot) variable.reset_data();
      }
    });
  }

  // The two methods below serve compiled autograd: the graph's cache key, and its tracing.

  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const override {
    for_each_slot(saved_, [&](const auto& slot) {
      if constexpr (kIsTensor<decltype(slot)>) {
        args.collect(slot.variable, slot.is_output);
      } else if constexpr (kIsList<decltype(slot)>) {
        args.collect(slot, /*is_output=*/false);
      } else {
        args.collect(slot);
      }
    });
  }

  variable_list apply_with_saved(const variable_list& grads,
                                 torch::dynamo::autograd::SwapSavedVariables& swap) override {
    namespace compiled = torch::dynamo::autograd;
    for_each_slot(saved_, [&](auto& slot) { swap.before(swappable(slot)); });
    compiled::PackedArgs packed;
    packed.pack(needs());
    std::apply([&](const auto&... values) { (packed.pack(values), ...); }, unpack_all());

    const auto& compiler = compiled::getPyCompilerInterface();
    const std::string function =
        compiler->bind_function(swap.get_py_compiler(), name(), run_packed,
                                {compiled::IValuePacker<std::vector<bool>>::packed_type(),
                                 compiled::IValuePacker<Saved>::packed_type()...},
                                /*is_custom_function=*/true);
    variable_list results = compiler->call_function(
        swap.get_py_compiler(), "apply_functional", function, grads, packed.vec(),
        compiled::IValuePacker<std::vector<std::optional<torch::autograd::InputMetadata>>>::pack(
            compiled::get_input_metadata(this->next_edges())));
    for_each_slot(saved_, [&](auto& slot) { swap.after(swappable(slot)); });
    return results;
  }

 private:
  struct SavedTensor {
    torch::autograd::SavedVariable variable;
    bool is_output = false;
  };
  template <typename T>
  static constexpr bool kIsTensor = std::is_same_v<std::decay_t<T>, SavedTensor>;
  using SavedList = std::vector<torch::autograd::SavedVariable>;
  template <typename T>
  static constexpr bool kIsList = std::is_same_v<std::decay_t<T>, SavedList>;
  template <typename T>
  using Slot =
      std::conditional_t<std::is_same_v<T, at::Tensor>, SavedTensor,
                         std::conditional_t<std::is_same_v<T, variable_list>, SavedList, T>>;
  using Slots = std::tuple<Slot<Saved>...>;

  static variable_list run(const Upstream& upstream, const std::tuple<Saved...>& saved) {
    if (std::ranges::none_of(upstream.grads, &at::Tensor::defined)) {
      return variable_list(upstream.needs.size());
    }
    return std::apply([&](const auto&... values) { return kFormula(upstream, values...); }, saved);
  }

  static variable_list run_packed(const variable_list& grads,
                                  const std::vector<c10::IValue>& args) {
    torch::dynamo::autograd::PackedArgs packed(args);
    auto needs = packed.unpack<std::vector<bool>>();
    return run({grads, std::move(needs), nullptr}, {packed.unpack<Saved>()...});
  }

  std::vector<bool> needs() const {
    std::vector<bool> needs(this->num_outputs());
    for (size_t i = 0; i < needs.size(); ++i) needs[i] = this->task_should_compute_output(i);
    return needs;
  }

  template <typename T>
  auto to_slot(const T& value) {
    if constexpr (std::is_same_v<T, at::Tensor>) {
      const bool is_output = value.defined() && value.grad_fn().get() == this;
      return SavedTensor{{value, is_output}, is_output};
    } else if constexpr (std::is_same_v<T, variable_list>) {
      SavedList list;
      list.reserve(value.size());
      for (const at::Tensor& input : value) list.emplace_back(input, /*is_output=*/false);
      return list;
    } else {
      return value;
    }
  }

  std::tuple<Saved...> unpack_all() {
    const auto unpack = [&](const auto& slot) {
      if constexpr (kIsTensor<decltype(slot)>) {
        return slot.variable.unpack(slot.is_output ? this->getptr() : nullptr);
      } else if constexpr (kIsList<decltype(slot)>) {
        variable_list list;
        list.reserve(slot.size());
        for (const auto& variable : slot) list.push_back(variable.unpack());
        return list;
      } else {
        return slot;
      }
    };
    return std::apply([&](const auto&... slots) { return std::tuple<Saved...>(unpack(slots)...); },
                      saved_);
  }

  static auto& swappable(auto& slot) {
    if constexpr (kIsTensor<decltype(slot)>) {
      return slot.variable;
    } else {
      return slot;
    }
  }

  static void for_each_slot(auto& slots, auto visit) {
    std::apply([&](auto&... slot) { (visit(slot), ...); }, slots);
  }

  const char* name_;
  Slots saved_;
};

// For a formula that differentiates a saved output. Its tangent needs its history, and is saved
// with it, so `set_tangents` runs between the two.
template <auto kFormula, typename Base = torch::autograd::TraceableFunction, typename... Saved>
void record_backward_around(const auto& set_tangents, const char* name, const variable_list& inputs,
                            const variable_list& outputs, const Saved&... saved) {
  const auto node = make_node<BackwardNode<kFormula, Base, Saved...>>(name, inputs);
  torch::autograd::set_history(outputs, node);
  set_tangents();
  node->save(saved...);
  announce_node(node);
}

// Gives `outputs` a history. The formula returns one gradient for each of `inputs`.
template <auto kFormula, typename Base = torch::autograd::TraceableFunction, typename... Saved>
void record_backward(const char* name, const variable_list& inputs, const variable_list& outputs,
                     const Saved&... saved) {
  record_backward_around<kFormula, Base>([] {}, name, inputs, outputs, saved...);
}

inline bool needs_backward(const auto&... inputs) {
  return torch::autograd::compute_requires_grad(inputs...);
}

// Runs the operator itself, from its Autograd kernel.
template <typename Op, typename... Args>
auto below_autograd(c10::DispatchKeySet keys, Args&&... args) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return Op::handle().redispatch(keys & c10::after_autograd_keyset, std::forward<Args>(args)...);
}

// Forward mode. The tangent is undefined where there is none.
inline const at::Tensor& tangent_of(const at::Tensor& input) { return input._fw_grad(/*level=*/0); }

inline bool has_tangent(const at::Tensor& input) { return tangent_of(input).defined(); }

inline bool is_differentiated(const at::Tensor& input) {
  return needs_backward(input) || has_tangent(input);
}

inline at::Tensor without_tangent(const at::Tensor& input) {
  return has_tangent(input) ? input._fw_primal(/*level=*/0) : input;
}

inline void set_tangent(const at::Tensor& output, const at::Tensor& tangent) {
  output._set_fw_grad(tangent, /*level=*/0, /*is_inplace_op=*/false);
}

}  // namespace gpuops
