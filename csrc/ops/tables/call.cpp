#include "ops/tables/call.h"

#include <ATen/OpMathType.h>

#include "ops/common/parse.h"
#include "ops/common/views.h"

namespace gpuops::tables {
namespace {

constexpr const char* kOp = Update::name;

size_t states_of(Rule rule) {
  if (rule == Rule::kSgd) return 0;
  return rule == Rule::kAdam ? 2 : 1;
}

// What the kernels take as a plain array.
void check_array(const char* name, const at::Tensor& tensor, at::ScalarType dtype,
                 const c10::SymInt& size, const at::Tensor& grad) {
  check_same_device(kOp, {name, tensor}, {"grad", grad});
  GPUOPS_CHECK(
      kOp,
      tensor.scalar_type() == dtype && is_equal(tensor.sym_numel(), size) && tensor.is_contiguous(),
      name, " must be contiguous, with ", size, " elements of ", dtype_name(dtype), ", but is ",
      dtype_name(tensor.scalar_type()), " with shape ", tensor.sym_sizes(), " and strides ",
      tensor.sym_strides());
}

}  // namespace

Rule parse_rule(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames = {"sgd", "adagrad", "rowwise_adagrad", "adam",
                                                      "row_squares"};
  return parse_option<Rule>(kOp, "rule", name, kNames);
}

void UpdateCall::check() const {
  const size_t count = tables.size();
  const at::ScalarType summed = at::toOpMathType(grad.scalar_type());
  check_floating(kOp, "grad", grad.scalar_type());
  check_array("grad", grad, grad.scalar_type(), grad.sym_numel(), grad);
  check_array("keys", keys, at::kInt, keys.sym_numel(), grad);
  check_array("places", places, at::kLong, keys.sym_numel(), grad);
  if (shares) check_array("shares", *shares, summed, keys.sym_numel(), grad);
  if (lr_scale) {
    check_floating(kOp, "lr", lr_scale->scalar_type());
    check_array("lr", *lr_scale, lr_scale->scalar_type(), 1, grad);
  }
  check_limit(kOp, "keys", keys.sym_numel(), kMaxIdsOrRows, "ids");
  check_limit(kOp, "a stack of tables", skipped_key, INT32_MAX - 1, "rows");
  GPUOPS_CHECK(kOp,
               count > 0 && first_keys.size() == count && seeds.size() == count &&
                   states.size() == count * states_of(rule) &&
                   (steps.empty() || steps.size() == count) &&
                   (scales.empty() || scales.size() == count),
               "each list must have as many elements for each table as the rule needs");

  const bool is_per_row = rule == Rule::kRowwiseAdagrad || rule == Rule::kRowSquares;
  const bool is_grad_wider = at::toOpMathType(tables[0].scalar_type()) == grad.scalar_type();
  const at::ScalarType dtype = is_grad_wider ? tables[0].scalar_type() : grad.scalar_type();
  check_floating(kOp, "a table", dtype);
  c10::SymInt next_key = 0;
  for (size_t i = 0; i < count; ++i) {
    const at::Tensor& table = tables[i];
    check_rank(kOp, {"a table", table}, 2);
    check_limit(kOp, "a row", table.sym_size(1), INT32_MAX / 2, "elements");
    check_array("a table", table, dtype, table.sym_numel(), grad);
    for (size_t state = i; state < states.size(); state += count) {
      check_array("an optimizer's state", states[state], summed,
                  is_per_row ? table.sym_size(0) : table.sym_numel(), grad);
    }
    if (!steps.empty()) check_array("a step", steps[i], at::kDouble, 1, grad);
    if (const OptionalTensor scale = scales.empty() ? std::nullopt : scales.get(i)) {
      check_array("a scale", *scale, at::kFloat, 1, grad);
    }
    const bool is_in_order = holds(next_key.sym_le(first_keys[i]));
    next_key = first_keys[i] + table.sym_size(0);
    GPUOPS_CHECK(kOp, is_in_order && holds(next_key.sym_le(skipped_key)),
                 "the tables' keys must be in order, apart, and below skipped_key");
  }
}

std::vector<Table> UpdateCall::table_views() const {
  std::vector<Table> views(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    const auto first_key = static_cast<uint32_t>(first_keys[i].expect_int());
    const OptionalTensor scale = scales.empty() ? std::nullopt : scales.get(i);
    views[i] = {.weights = address_to_write(tables[i]),
                .step = static_cast<double*>(steps.empty() ? nullptr : address_to_write(steps[i])),
                .scale = static_cast<float*>(scale ? address_to_read(*scale) : nullptr),
                .first_key = first_key,
                .end_key = first_key + static_cast<uint32_t>(tables[i].size(0)),
                .width = static_cast<int32_t>(tables[i].size(1)),
                .seed = static_cast<uint32_t>(seeds[i])};
    for (size_t state = 0; state < states_of(rule); ++state) {
      views[i].states[state] = address_to_write(states[state * tables.size() + i]);
    }
  }
  return views;
}

Gradients UpdateCall::gradients() const {
  const int64_t skipped = skipped_key.expect_int();
  return {.values = address_to_read(grad),
          .size = grad.numel(),
          .dtype = dtype_of(grad),
          .keys = {.values = {address_to_read(keys), Dtype::kInt32, StridedLayout::linear(1)},
                   .count = static_cast<uint32_t>(grad.numel() > 0 ? keys.numel() : 0),
                   .num_rows = static_cast<uint32_t>(skipped + 1),
                   .padding_idx = skipped},
          .places = static_cast<int64_t*>(address_to_read(places)),
          .place_step = place_step,
          .shares = shares ? address_to_read(*shares) : nullptr};
}

}  // namespace gpuops::tables
