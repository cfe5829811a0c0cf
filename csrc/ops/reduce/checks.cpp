#include "ops/reduce/checks.h"

#include <c10/core/DefaultDtype.h>

#include <span>

#include "ops/common/checks.h"
#include "ops/common/parse.h"

namespace gpuops::reduce {
namespace {

constexpr auto kValueOpNames = std::span(kOpNames).first<static_cast<size_t>(Op::kArgMax)>();

int64_t parse_splits(const char* name, OptionalInt splits) {
  GPUOPS_CHECK(name, !splits || *splits >= 1, "splits must be at least 1, but is ", *splits,
               ". Pass None to let the plan choose.");
  return splits.value_or(0);
}

void check_result_dtype(const char* name, const char* argument, Op op, at::ScalarType dtype) {
  if (op == Op::kMean || op == Op::kLogSumExp) {
    check_floating(name, argument, dtype);
  } else {
    check_real_dtype(name, argument, dtype);
  }
}

at::ScalarType result_dtype(const char* name, Op op, at::ScalarType input, OptionalDtype dtype) {
  if (dtype) {
    check_result_dtype(name, "dtype", op, *dtype);
    return *dtype;
  }
  if (at::isFloatingType(input) || picks_an_element(op)) return input;
  check_real_dtype(name, "self", input);  // the advice below would not help a complex input
  GPUOPS_CHECK(name, op != Op::kMean, "self must be floating-point for a mean, but is ",
               dtype_name(input), ". Pass a floating-point dtype.");
  return op == Op::kLogSumExp ? c10::get_default_dtype_as_scalartype() : at::kLong;
}

// The dims that sum_to_size would reduce.
DimSet axes_to_reach(const at::Tensor& out, const at::Tensor& self) {
  const int64_t leading = self.dim() - out.dim();
  bool fits = leading >= 0;
  DimSet axes;
  for (int64_t dim = 0; fits && dim < self.dim(); ++dim) {
    axes[dim] = dim < leading || TORCH_GUARD_OR_FALSE(out.sym_size(dim - leading).sym_eq(1));
    fits = axes[dim] || holds(out.sym_size(dim - leading).sym_eq(self.sym_size(dim)));
  }
  GPUOPS_CHECK(kAccumulate, fits, "out must have a shape that broadcasts to that of self, ",
               self.sym_sizes(), ", but has shape ", out.sym_sizes());
  return axes;
}

void check_accumulator_dtype(Op op, at::ScalarType out, at::ScalarType input) {
  check_result_dtype(kAccumulate, "out", op, out);
  GPUOPS_CHECK(kAccumulate, out != at::kBool, "out must hold numbers, but is bool");
  GPUOPS_CHECK(kAccumulate, widens_exactly(input, out), "self must have the dtype of out, ",
               dtype_name(out), ", but is ", dtype_name(input), ". A float32 out also takes ",
               "float16 and bfloat16, and an integer out takes bool and narrower integers.");
}

}  // namespace

Reduction parse_call(const char* name, Op op, const at::Tensor& self, OptionalDims dim,
                     bool keepdim, OptionalDtype dtype) {
  check_rank_limit(name, {"self", self});
  const at::IntArrayRef dims = dim ? *dim : at::IntArrayRef();
  return {.op = op,
          .axes = parse_dims(name, "self", self.sym_sizes(), dims),
          .keepdim = keepdim,
          .dtype = result_dtype(name, op, self.scalar_type(), dtype)};
}

Reduction parse_call(const char* name, Op op, const at::Tensor& self, OptionalInt dim,
                     bool keepdim) {
  return dim ? parse_call(name, op, self, *dim, keepdim)
             : parse_call(name, op, self, OptionalDims(), keepdim);
}

Reduction parse_call(const char* name, Op op, const at::Tensor& self, int64_t dim, bool keepdim) {
  return parse_call(name, op, self, OptionalDims(at::IntArrayRef(dim)), keepdim);
}

Reduction parse_call(const char* name, TyingNans extreme, const at::Tensor& self,
                     OptionalDims dim) {
  Reduction reduction = parse_call(name, extreme.op, self, dim, /*keepdim=*/false);
  reduction.nans_tie = true;
  return reduction;
}

Reduction parse_call(const char* name, std::nullptr_t, const at::Tensor& self, std::string_view op,
                     OptionalDims dim, bool keepdim, std::string_view map, OptionalDtype dtype,
                     OptionalInt splits) {
  Reduction reduction =
      parse_call(name, parse_option<Op>(name, "op", op, kValueOpNames), self, dim, keepdim, dtype);
  reduction.map = parse_option<Map>(name, "map", map, kMapNames);
  reduction.splits = parse_splits(name, splits);
  return reduction;
}

void check_input(const char* name, const at::Tensor& self, const Reduction& reduction) {
  check_real_dtype(name, "self", self.scalar_type());
  if (!picks_an_element(reduction.op)) return;
  const c10::SymIntArrayRef sizes = self.sym_sizes();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    GPUOPS_CHECK(name, !reduction.axes[dim] || holds(sizes[dim].sym_ne(0)),
                 "self must not be empty along a reduced dim, but dim ", dim, " of shape ", sizes,
                 " is");
  }
}

Reduction check_accumulate(const at::Tensor& out, const at::Tensor& self, std::string_view op,
                           std::string_view map) {
  check_rank_limit(kAccumulate, {"self", self});
  check_same_device(kAccumulate, {"self", self}, {"out", out});
  const Reduction reduction{.op = parse_option<Op>(kAccumulate, "op", op, kValueOpNames),
                            .map = parse_option<Map>(kAccumulate, "map", map, kMapNames),
                            .axes = axes_to_reach(out, self),
                            .keepdim = true,
                            .dtype = out.scalar_type()};
  check_input(kAccumulate, self, reduction);
  check_accumulator_dtype(reduction.op, out.scalar_type(), self.scalar_type());
  if (!out.is_meta()) {
    check_no_self_overlap(kAccumulate, {"out", out});
    if (!is_same_view(out, self)) check_no_overlap(kAccumulate, {"out", out}, {"self", self});
  }
  return reduction;
}

Reduction check_plan_query(const at::Tensor& self, std::string_view op, OptionalDims dim,
                           OptionalInt splits) {
  const char* name = "plan_reduce";
  Reduction reduction =
      parse_call(name, parse_option<Op>(name, "op", op, kOpNames), self, dim, /*keepdim=*/false);
  reduction.splits = parse_splits(name, splits);
  check_input(name, self, reduction);
  return reduction;
}

}  // namespace gpuops::reduce
