#include "ops/broadcast/checks.h"

#include <ATen/native/TypeProperties.h>
#include <c10/core/DefaultDtype.h>

#include <algorithm>
#include <span>

#include "ops/common/checks.h"
#include "ops/common/parse.h"

namespace gpuops::broadcast {
namespace {

constexpr std::array<const char*, kInputs.size()> kInputNames = {"lhs", "rhs", "weight"};
constexpr const char* kShapeOwner = "the broadcast";
constexpr auto kValueReducerNames =
    std::span(kReducerNames).first<static_cast<size_t>(Reducer::kArgMax)>();

at::ScalarType promoted_dtype(const char* name, const Inputs& inputs, Op op) {
  at::native::ResultTypeState state;
  for (const Slot slot : kInputs) {
    if (!inputs[slot].defined()) continue;
    const at::ScalarType dtype = inputs[slot].scalar_type();
    GPUOPS_CHECK(name, is_supported_float(dtype) || dtype == at::kInt || dtype == at::kLong,
                 kInputNames[slot], " must be float16, bfloat16, float32, float64, int32 or ",
                 "int64, but is ", dtype_name(dtype));
    state = at::native::update_result_type_state(inputs[slot], state);
  }
  const at::ScalarType dtype = at::native::result_type(state);
  return op == Op::kDiv && !at::isFloatingType(dtype) ? c10::get_default_dtype_as_scalartype()
                                                      : dtype;
}

bool is_cpu_scalar(const at::Tensor& tensor) { return tensor.dim() == 0 && tensor.is_cpu(); }

// The operand whose device the call runs on.
Argument leading_input(const Inputs& inputs) {
  for (const Slot slot : kInputs) {
    if (inputs[slot].defined() && !is_cpu_scalar(inputs[slot])) {
      return {kInputNames[slot], inputs[slot]};
    }
  }
  return {kInputNames[kLhs], inputs[kLhs]};
}

// A dim counted from the end.
c10::SymInt size_or_one(const at::Tensor& tensor, int64_t dim) {
  return tensor.defined() && -dim <= tensor.dim() ? tensor.sym_size(dim) : 1;
}

Shape broadcast_shape(const char* name, const Inputs& inputs) {
  int64_t rank = 0;
  for (const at::Tensor& input : inputs) rank = std::max(rank, input.defined() ? input.dim() : 0);
  Shape shape(rank, 1);
  for (int64_t dim = -1; dim >= -rank; --dim) {
    std::optional<Slot> first;
    c10::SymInt& common = shape[rank + dim];
    for (const Slot slot : kInputs) {
      const c10::SymInt size = size_or_one(inputs[slot], dim);
      if (is_one(size)) continue;
      if (!first) {
        first = slot;
        common = size;
        continue;
      }
      GPUOPS_CHECK(name, holds(size.sym_eq(common)), kInputNames[*first], " of shape ",
                   inputs[*first].sym_sizes(), " and ", kInputNames[slot], " of shape ",
                   inputs[slot].sym_sizes(), " do not broadcast: at dim ", rank + dim, " (", dim,
                   " from the end) their sizes are ", common, " and ", size);
    }
  }
  return shape;
}

Call parse_terms(const char* name, const Inputs& inputs, std::string_view op, Argument leader) {
  const Op parsed = parse_option<Op>(name, "op", op, kOpNames);
  for (const Slot slot : kInputs) {
    if (inputs[slot].defined()) check_rank_limit(name, {kInputNames[slot], inputs[slot]});
  }
  return {.op = parsed,
          .shape = broadcast_shape(name, inputs),
          .dtype = promoted_dtype(name, inputs, parsed),
          .device = leader.tensor.device()};
}

void check_devices(const char* name, const Inputs& inputs, Argument leader) {
  for (const Slot slot : kInputs) {
    if (!inputs[slot].defined() || is_cpu_scalar(inputs[slot])) continue;
    check_same_device(name, {kInputNames[slot], inputs[slot]}, leader);
  }
}

void check_terms(const char* name, const Call& call) {
  GPUOPS_CHECK(name, at::isFloatingType(call.dtype),
               "the operands must promote to a floating-point dtype, but give ",
               dtype_name(call.dtype), ". Cast one of them.");
  if (!call.gives_extremes() && !call.gives_indices()) return;
  for (const int64_t dim : listed(call.axes)) {
    GPUOPS_CHECK(name, holds(call.shape[dim].sym_ne(0)), name_of(call.reducer),
                 " needs a reduced dim that is not empty, but dim ", dim,
                 " of the broadcast shape ", c10::SymIntArrayRef(call.shape), " is empty");
  }
}

bool broadcasts_to(c10::SymIntArrayRef sizes, c10::SymIntArrayRef shape) {
  return sizes.size() <= shape.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), shape.rbegin(),
                    [](const c10::SymInt& size, const c10::SymInt& full) {
                      return is_one(size) || holds(size.sym_eq(full));
                    });
}

void check_out(const char* name, const Call& call, const at::Tensor& out, const Inputs& inputs) {
  const at::ScalarType dtype = out.scalar_type();
  const bool is_supported = is_supported_float(dtype) || dtype == at::kInt || dtype == at::kLong;
  GPUOPS_CHECK(name, is_supported && widens_exactly(call.dtype, dtype),
               "out must have the dtype of the result, ", dtype_name(call.dtype), ", but is ",
               dtype_name(dtype), ". A float32 out also takes float16 and bfloat16, and an int64 ",
               "out takes int32.");
  if (out.is_meta()) return;
  check_no_self_overlap(name, {"out", out});
  for (const Slot slot : kInputs) {
    const at::Tensor& input = inputs[slot];
    if (!input.defined() || input.device() != out.device()) continue;
    if (call.axes.none() && is_same_view(out, input)) continue;
    check_no_overlap(name, {"out", out}, {kInputNames[slot], input});
  }
}

void check_like_result(const char* name, const Call& call, Argument argument) {
  check_floating(name, argument.name, argument.tensor.scalar_type());
  const Shape shape = call.result_shape(/*keepdim=*/true);
  GPUOPS_CHECK(name, std::ranges::equal(argument.tensor.sym_sizes(), shape, is_equal),
               argument.name, " must have shape ", c10::SymIntArrayRef(shape), ", but has shape ",
               argument.tensor.sym_sizes());
}

}  // namespace

Call parse_broadcast(const Inputs& inputs, std::string_view op) {
  return parse_terms(Broadcast::name, inputs, op, leading_input(inputs));
}

Call parse_reduce(const Inputs& inputs, std::string_view op, std::string_view reducer,
                  at::IntArrayRef dim) {
  const char* name = BroadcastReduce::name;
  Call call = parse_terms(name, inputs, op, leading_input(inputs));
  call.reducer = parse_option<Reducer>(name, "reduce", reducer, kReducerNames);
  GPUOPS_CHECK(name, !call.gives_indices() || dim.size() == 1, reducer,
               " takes one dim, but dim is ", dim);
  call.axes = parse_dims(name, kShapeOwner, call.shape, dim);
  return call;
}

Call parse_backward(const at::Tensor& grad, const Inputs& inputs, std::string_view op,
                    std::string_view reducer, at::IntArrayRef dim) {
  const char* name = BroadcastBackward::name;
  Call call = parse_terms(name, inputs, op, {"grad", grad});
  if (reducer == kNoReducer) return call;
  call.reducer = parse_option<Reducer>(name, "reduce", reducer, kValueReducerNames);
  call.axes = parse_dims(name, kShapeOwner, call.shape, dim);
  return call;
}

Call check_broadcast(const Inputs& inputs, std::string_view op) {
  check_devices(Broadcast::name, inputs, leading_input(inputs));
  return parse_broadcast(inputs, op);
}

Call check_accumulate(const at::Tensor& out, const Inputs& inputs, std::string_view op) {
  const char* name = Accumulate::name;
  check_rank_limit(name, {"out", out});
  check_devices(name, inputs, {"out", out});
  Call call = parse_terms(name, inputs, op, {"out", out});
  GPUOPS_CHECK(name, broadcasts_to(call.shape, out.sym_sizes()),
               "out must have a shape to which the result's, ", c10::SymIntArrayRef(call.shape),
               ", broadcasts, but has shape ", out.sym_sizes());
  call.shape.assign(out.sym_sizes().begin(), out.sym_sizes().end());
  check_out(name, call, out, inputs);
  return call;
}

Call check_reduce(const Inputs& inputs, std::string_view op, std::string_view reducer,
                  at::IntArrayRef dim) {
  check_devices(BroadcastReduce::name, inputs, leading_input(inputs));
  Call call = parse_reduce(inputs, op, reducer, dim);
  check_terms(BroadcastReduce::name, call);
  return call;
}

Call check_reduce_accumulate(const at::Tensor& out, const Inputs& inputs, std::string_view op,
                             std::string_view reducer) {
  const char* name = ReduceAccumulate::name;
  check_devices(name, inputs, {"out", out});
  Call call = parse_terms(name, inputs, op, {"out", out});
  call.reducer = parse_option<Reducer>(name, "reduce", reducer, kValueReducerNames);
  GPUOPS_CHECK(name, broadcasts_to(out.sym_sizes(), call.shape),
               "out must have a shape that broadcasts to that of the operands, ",
               c10::SymIntArrayRef(call.shape), ", but has shape ", out.sym_sizes());
  call.axes = repeated_axes(out.sym_sizes(), call.shape);
  check_terms(name, call);
  check_out(name, call, out, inputs);
  return call;
}

Call check_backward(const at::Tensor& grad, const Inputs& inputs, const OptionalTensor& result,
                    std::string_view op, std::string_view reducer, at::IntArrayRef dim,
                    InputMask output_mask) {
  const char* name = BroadcastBackward::name;
  check_devices(name, inputs, {"grad", grad});
  Call call = parse_backward(grad, inputs, op, reducer, dim);
  GPUOPS_CHECK(name, call.reducer || (dim.empty() && !inputs[kWeight].defined()),
               "dim must be empty and weight None where reduce is \"none\"");
  check_terms(name, call);
  check_like_result(name, call, {"grad", grad});
  if (result && result->defined()) {
    check_like_result(name, call, {"result", *result});
    check_same_device(name, {"result", *result}, {"grad", grad});
  }
  for (const Slot slot : kInputs) {
    GPUOPS_CHECK(name,
                 !output_mask[slot] || (inputs[slot].defined() && inputs[slot].is_floating_point()),
                 "output_mask asks for the gradient of ", kInputNames[slot],
                 ", which is not a floating-point tensor");
  }
  return call;
}

}  // namespace gpuops::broadcast
