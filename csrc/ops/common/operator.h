// How an operator is defined, and how C++ calls it through the dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <string>
#include <utility>

#include "ops/common/in_place.h"
#include "ops/common/negation.h"

namespace gpuops {

// A string literal as a template argument.
template <size_t kSize>
struct Name {
  consteval Name(const char (&literal)[kSize]) { std::ranges::copy(literal, text); }
  char text[kSize]{};
};

// `kName` has no namespace, and may have an overload: "max.dim".
template <Name kName, typename Signature>
struct Operator;

template <Name kName, typename Result, typename... Args>
struct Operator<kName, Result(Args...)> {
  static constexpr const char* name = kName.text;

  static Result call(Args... args) { return handle().call(std::forward<Args>(args)...); }

  static const auto& handle() {
    static const auto op = c10::Dispatcher::singleton()
                               .findSchema(torch::jit::parseName(std::string("gpuops::") + name))
                               .value()
                               .template typed<Result(Args...)>();
    return op;
  }
};

// An operator that writes to an argument needs no autograd code: it gets its rules here.
inline void define_operator(torch::Library& m, const std::string& schema) {
  m.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
  if (!torch::schema(schema.c_str()).is_mutable()) return;
  const std::string name = schema.substr(0, schema.find('('));
  m.impl(name.c_str(), c10::DispatchKey::Autograd, refuse_gradients());
  m.impl(name.c_str(), c10::DispatchKey::ADInplaceOrView, bump_versions());
  m.impl(name.c_str(), c10::DispatchKey::Negative, resolve_negation());
}

}  // namespace gpuops
