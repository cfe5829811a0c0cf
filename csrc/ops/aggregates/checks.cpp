#include "ops/aggregates/checks.h"

#include <algorithm>
#include <ostream>

#include "ops/common/checks.h"
#include "ops/common/overlap.h"

namespace gpuops::aggregates {
namespace {

// A tensor of a list. Its name, such as "xs[3]", is put together only for a message.
struct Item {
  const char* list;
  size_t position;
  const at::Tensor& tensor;
};

std::ostream& operator<<(std::ostream& out, const Item& item) {
  return out << item.list << '[' << item.position << ']';
}

struct List {
  const char* name;
  const Tensors& tensors;

  Item operator[](size_t position) const { return {name, position, tensors[position]}; }
};

void check_floating_item(const char* op, const Item& item) {
  GPUOPS_CHECK(op, is_supported_float(item.tensor.scalar_type()), item,
               " must be float16, bfloat16, float32 or float64, but is ",
               dtype_name(item.tensor.scalar_type()));
}

void check_dtype(const char* op, const Item& item, const Item& reference) {
  GPUOPS_CHECK(op, item.tensor.dtype() == reference.tensor.dtype(), item,
               " must have the dtype of ", reference, ", ",
               dtype_name(reference.tensor.scalar_type()), ", but is ",
               dtype_name(item.tensor.scalar_type()));
}

// Checks what all aggregates ask of their two lists, and calls `check_more` on each item.
void check_items(const char* op, List firsts, List seconds, const auto& check_more) {
  const size_t count = firsts.tensors.size();
  GPUOPS_CHECK(op, seconds.tensors.size() == count, seconds.name, " must have the length of ",
               firsts.name, ", ", count, ", but has length ", seconds.tensors.size());
  if (count == 0) return;
  const at::Device device = firsts.tensors[0].device();
  const auto check_place = [&](const Item& item) {
    GPUOPS_CHECK(op, item.tensor.device() == device, item, " must be on the device of ", firsts[0],
                 ", ", device, ", but is on ", item.tensor.device());
    GPUOPS_CHECK(op, item.tensor.layout() == at::kStrided, item,
                 " must be a strided tensor, but has layout ", item.tensor.layout());
  };
  for (size_t position = 0; position < count; ++position) {
    const Item first = firsts[position];
    const Item second = seconds[position];
    check_floating_item(op, first);
    check_place(first);
    check_place(second);
    check_more(first, second);
  }
}

void check_shape(const char* op, const Item& item, const Item& reference) {
  const c10::SymIntArrayRef shape = item.tensor.sym_sizes();
  const c10::SymIntArrayRef wanted = reference.tensor.sym_sizes();
  GPUOPS_CHECK(op, std::ranges::equal(shape, wanted, is_equal), item, " must have the shape of ",
               reference, ", ", wanted, ", but has shape ", shape);
}

void check_axpy_overlaps(List ys, List xs, const at::Tensor& alpha) {
  const size_t count = ys.tensors.size();
  std::vector<const at::Tensor*> tensors(2 * count + 1);  // ys, xs and alpha
  for (size_t position = 0; position < count; ++position) {
    const at::Tensor& y = ys.tensors[position];
    const at::Tensor& x = xs.tensors[position];
    GPUOPS_CHECK(Axpy::name, !may_overlap_itself(y), ys[position],
                 " is written to, so its elements must not overlap, but it has shape ", y.sizes(),
                 " and strides ", y.strides(), ". Pass a clone.");
    tensors[position] = &y;
    if (!is_same_view(x, y)) tensors[count + position] = &x;
  }
  tensors.back() = &alpha;

  const std::optional<Overlap> overlap = find_overlap(tensors, count);
  if (!overlap) return;
  const size_t index = overlap->other;
  const std::string other =
      index == 2 * count ? "alpha" : c10::str(index < count ? ys[index] : xs[index - count]);
  GPUOPS_CHECK(Axpy::name, false, ys[overlap->written], " is written to, so it must not overlap ",
               other, ". Pass a clone of ", other, ".");
}

}  // namespace

DotDtypes check_dot(const Tensors& xs, const Tensors& ys, OptionalDtype dtype) {
  bool has_float64 = false;
  check_items(Dot::name, {"xs", xs}, {"ys", ys}, [&](const Item& x, const Item& y) {
    check_floating_item(Dot::name, y);
    check_shape(Dot::name, y, x);
    has_float64 |= x.tensor.scalar_type() == at::kDouble || y.tensor.scalar_type() == at::kDouble;
  });
  GPUOPS_CHECK(Dot::name, !xs.empty(),
               "xs must have at least one tensor, which gives the result its device, but is empty");
  if (dtype) check_floating(Dot::name, "dtype", *dtype);
  return {dtype.value_or(has_float64 ? at::kDouble : at::kFloat), dtype == at::kDouble};
}

void check_axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha) {
  check_items(Axpy::name, {"ys", ys}, {"xs", xs}, [](const Item& y, const Item& x) {
    check_dtype(Axpy::name, x, y);
    check_shape(Axpy::name, x, y);
  });
  check_floating(Axpy::name, "alpha", alpha.scalar_type());
  const auto count = static_cast<int64_t>(ys.size());
  GPUOPS_CHECK(Axpy::name,
               alpha.dim() == 0 || (alpha.dim() == 1 && is_equal(alpha.sym_size(0), count)),
               "alpha must have shape [] or [", count, "], but has shape ", alpha.sym_sizes());
  if (ys.empty()) return;
  check_same_device(Axpy::name, {"alpha", alpha}, {"ys[0]", ys[0]});
  if (!alpha.is_meta()) check_axpy_overlaps({"ys", ys}, {"xs", xs}, alpha);
}

void check_mm(const Tensors& lhs, const Tensors& rhs) {
  check_items(Mm::name, {"lhs", lhs}, {"rhs", rhs}, [](const Item& left, const Item& right) {
    check_dtype(Mm::name, right, left);
    for (const Item& factor : {left, right}) {
      GPUOPS_CHECK(Mm::name, factor.tensor.dim() == 2, factor, " must be 2-d, but has shape ",
                   factor.tensor.sym_sizes());
    }
    const c10::SymInt& depth = left.tensor.sym_sizes()[1];
    GPUOPS_CHECK(Mm::name, is_equal(right.tensor.sym_sizes()[0], depth), right,
                 " must have as many rows as ", left, " has columns, ", depth, ", but has shape ",
                 right.tensor.sym_sizes());
  });
}

}  // namespace gpuops::aggregates
