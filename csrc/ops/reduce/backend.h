// The operators, written once over a backend that has one function:
//
//   static void reduce(const Reduction&, const at::Tensor& self, const Outputs& outputs);
//
// It gets checked arguments, and an input whose type widens exactly to the values' type.
#pragma once

#include <torch/library.h>

#include "ops/common/checks.h"
#include "ops/common/results.h"
#include "ops/reduce/operators.h"

namespace gpuops::reduce {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    for_each_operator([&](auto op) { register_one(m, op); });
    m.impl(kAccumulate, TORCH_FN(accumulate));
  }

 private:
  template <Name kName, auto kOp, typename Result, typename... Args>
  static void register_one(torch::Library& m, Reducing<kName, kOp, Result, Args...> /*op*/) {
    m.impl(kName.text, [](const at::Tensor& self, Args... args) -> Result {
      const Reduction reduction = Reducing<kName, kOp, Result, Args...>::parse(self, args...);
      check_input(kName.text, self, reduction);
      if constexpr (std::is_same_v<Result, ValuesAndIndices>) {
        return values_and_indices(reduction, self);
      } else {
        return gives_indices(reduction.op) ? indices(reduction, self) : values(reduction, self);
      }
    });
  }

  static at::Tensor empty_result(const Reduction& reduction, const at::Tensor& self,
                                 at::ScalarType dtype) {
    return empty_beside(self, reduction.result_shape(self.sym_sizes()), dtype);
  }

  static at::Tensor values(const Reduction& reduction, const at::Tensor& self) {
    if (!widens_exactly(self.scalar_type(), reduction.dtype)) {
      return values(reduction, self.to(reduction.dtype));
    }
    // A count cut to its low byte would not be a bool.
    const bool is_any = reduction.op == Op::kSum && reduction.dtype == at::kBool;
    Outputs outputs{empty_result(reduction, self, is_any ? at::kLong : reduction.dtype)};
    Backend::reduce(reduction, self, outputs);
    return is_any ? outputs.values.to(at::kBool) : std::move(outputs.values);
  }

  static at::Tensor indices(const Reduction& reduction, const at::Tensor& self) {
    Outputs outputs{.indices = empty_result(reduction, self, at::kLong)};
    Backend::reduce(reduction, self, outputs);
    return std::move(outputs.indices);
  }

  static ValuesAndIndices values_and_indices(const Reduction& reduction, const at::Tensor& self) {
    Outputs outputs{empty_result(reduction, self, reduction.dtype),
                    empty_result(reduction, self, at::kLong)};
    Backend::reduce(reduction, self, outputs);
    return {std::move(outputs.values), std::move(outputs.indices)};
  }

  static void accumulate(const at::Tensor& out, const at::Tensor& self, std::string_view op,
                         std::string_view map) {
    const Reduction reduction = check_accumulate(out, self, op, map);
    // A backend may assume that its input does not change.
    const bool is_own_input = !out.is_meta() && is_same_view(out, self);
    Backend::reduce(reduction, is_own_input ? self.clone() : self,
                    {.values = out, .adds_to_values = true});
  }
};

}  // namespace gpuops::reduce
