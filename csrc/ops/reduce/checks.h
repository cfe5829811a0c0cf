// Reads what a call asks for, and checks it. There is a parse_call for each parameter list in the
// schemas, which raises only if it cannot read them. `name` is the operator's, for messages.
#pragma once

#include "ops/reduce/call.h"

namespace gpuops::reduce {

inline constexpr char kAccumulate[] = "reduce_accumulate_";

Reduction parse_call(const char* name, Op op, const at::Tensor& self, OptionalDims dim,
                     bool keepdim, OptionalDtype dtype = std::nullopt);
Reduction parse_call(const char* name, Op op, const at::Tensor& self, OptionalInt dim,
                     bool keepdim);
Reduction parse_call(const char* name, Op op, const at::Tensor& self, int64_t dim, bool keepdim);

// An amax or amin that shares its gradient among NaNs, as max() and min() do. vmap turns those into
// this.
struct TyingNans {
  Op op;
};
Reduction parse_call(const char* name, TyingNans extreme, const at::Tensor& self,
                     OptionalDims dim = std::nullopt);

// For `reduce`, whose op is an argument.
Reduction parse_call(const char* name, std::nullptr_t, const at::Tensor& self, std::string_view op,
                     OptionalDims dim, bool keepdim, std::string_view map, OptionalDtype dtype,
                     OptionalInt splits);

void check_input(const char* name, const at::Tensor& self, const Reduction& reduction);

Reduction check_accumulate(const at::Tensor& out, const at::Tensor& self, std::string_view op,
                           std::string_view map);

// Unlike `reduce`, a plan may be asked about argmax and argmin.
Reduction check_plan_query(const at::Tensor& self, std::string_view op, OptionalDims dim,
                           OptionalInt splits);

}  // namespace gpuops::reduce
