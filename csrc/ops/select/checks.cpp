#include "ops/select/checks.h"

#include <array>

#include "ops/common/checks.h"
#include "ops/common/parse.h"

namespace gpuops::select {
namespace {

bool is_within(const c10::SymInt& k, const c10::SymInt& length) {
  return holds(k.sym_ge(0)) && holds(k.sym_le(length));
}

}  // namespace

at::SymDimVector check_topk(const at::Tensor& self, const c10::SymInt& k, int64_t dim,
                            at::ScalarType index_dtype) {
  const char* op = TopKOp::name;
  check_real_dtype(op, "self", self.scalar_type());
  check_rank_limit(op, {"self", self});
  const at::DimVector axes = listed(parse_dims(op, "self", self.sym_sizes(), dim));
  at::SymDimVector shape(self.sym_sizes());
  const c10::SymInt length = axes.empty() ? 1 : std::exchange(shape[axes[0]], k);
  check_limit(op, "a slice of self", length, kMaxLength, "elements");
  check_position_dtype(op, index_dtype, length.maybe_as_int().value_or(0));
  GPUOPS_CHECK(op, is_within(k, length), "k must be from 0 to ", length, ", the size of dim ", dim,
               " in shape ", self.sym_sizes(), ", but is ", k);
  return shape;
}

at::SymDimVector check_nearest(const at::Tensor& x, const at::Tensor& y, const c10::SymInt& k) {
  const char* op = NearestOp::name;
  check_floating(op, "x", x.scalar_type());
  check_same_dtype(op, {"y", y}, {"x", x});
  check_same_device(op, {"y", y}, {"x", x});
  GPUOPS_CHECK(op, x.dim() >= 2 && y.dim() >= 2 && is_equal(x.sym_size(-1), y.sym_size(-1)),
               "x must be [..., n, width] and y [..., m, width], but they have shapes ",
               x.sym_sizes(), " and ", y.sym_sizes());
  check_limit(op, "y", y.sym_size(-2), kMaxLength, "points");
  GPUOPS_CHECK(op, is_within(k, y.sym_size(-2)), "k must be from 0 to ", y.sym_size(-2),
               ", the number of points in y, but is ", k);

  const int64_t rank = std::max(x.dim(), y.dim());
  at::SymDimVector shape;
  for (int64_t dim = -rank; dim < -2; ++dim) {
    const c10::SymInt of_x = dim >= -x.dim() ? x.sym_size(dim) : 1;
    const c10::SymInt of_y = dim >= -y.dim() ? y.sym_size(dim) : 1;
    const bool x_repeats = TORCH_GUARD_OR_FALSE(of_x.sym_eq(1));
    GPUOPS_CHECK(op, x_repeats || TORCH_GUARD_OR_FALSE(of_y.sym_eq(1)) || is_equal(of_x, of_y),
                 "the batch dims of x and y must broadcast, but their shapes are ", x.sym_sizes(),
                 " and ", y.sym_sizes());
    shape.push_back(x_repeats ? of_y : of_x);
  }
  shape.append({x.sym_size(-2), k});
  return shape;
}

Metric parse_metric(std::string_view name) {
  constexpr std::array<std::string_view, 3> kNames = {"l1", "l2", "dot"};
  return parse_option<Metric>(NearestOp::name, "metric", name, kNames);
}

}  // namespace gpuops::select
