#include "ops/aggregates/checks.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "kernels/aggregates/tuning.h"
#include "kernels/segments/problem.h"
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

bool is_equal(const c10::SymInt& a, const c10::SymInt& b) {
  if (a.is_heap_allocated() || b.is_heap_allocated()) return holds(a.sym_eq(b));
  return a.as_int_unchecked() == b.as_int_unchecked();
}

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
    GPUOPS_CHECK(kAxpy, !may_overlap_itself(y), ys[position],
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
  GPUOPS_CHECK(kAxpy, false, ys[overlap->written], " is written to, so it must not overlap ", other,
               ". Pass a clone of ", other, ".");
}

void check_table(Argument table) {
  check_rank(kWord2vec, table, 2);
  GPUOPS_CHECK(kWord2vec, table.tensor.scalar_type() == at::kFloat, table.name,
               " must be float32, but is ", dtype_name(table.tensor.scalar_type()));
  check_limit(kWord2vec, table.name, table.tensor.sym_size(0), embedding::kMaxIdsOrRows, "rows");
  check_limit(kWord2vec, table.name, table.tensor.sym_size(1), kMaxWord2vecWidth, "columns");
}

void check_same_size(Argument argument, Argument reference, int64_t dim, const char* size_name) {
  const c10::SymInt wanted = reference.tensor.sym_size(dim);
  GPUOPS_CHECK(kWord2vec, is_equal(argument.tensor.sym_size(dim), wanted), argument.name,
               " must have the ", size_name, " of ", reference.name, ", ", wanted,
               ", but has shape ", argument.tensor.sym_sizes());
}

}  // namespace

DotDtypes check_dot(const Tensors& xs, const Tensors& ys, OptionalDtype dtype) {
  bool has_float64 = false;
  check_items(kDot, {"xs", xs}, {"ys", ys}, [&](const Item& x, const Item& y) {
    check_floating_item(kDot, y);
    check_shape(kDot, y, x);
    has_float64 |= x.tensor.scalar_type() == at::kDouble || y.tensor.scalar_type() == at::kDouble;
  });
  GPUOPS_CHECK(kDot, !xs.empty(),
               "xs must have at least one tensor, which gives the result its device, but is empty");
  if (dtype) check_floating(kDot, "dtype", *dtype);
  return {dtype.value_or(has_float64 ? at::kDouble : at::kFloat), dtype == at::kDouble};
}

void check_axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha) {
  check_items(kAxpy, {"ys", ys}, {"xs", xs}, [](const Item& y, const Item& x) {
    check_dtype(kAxpy, x, y);
    check_shape(kAxpy, x, y);
  });
  check_floating(kAxpy, "alpha", alpha.scalar_type());
  const auto count = static_cast<int64_t>(ys.size());
  GPUOPS_CHECK(kAxpy, alpha.dim() == 0 || (alpha.dim() == 1 && is_equal(alpha.sym_size(0), count)),
               "alpha must have shape [] or [", count, "], but has shape ", alpha.sym_sizes());
  if (ys.empty()) return;
  check_same_device(kAxpy, {"alpha", alpha}, {"ys[0]", ys[0]});
  if (!alpha.is_meta()) check_axpy_overlaps({"ys", ys}, {"xs", xs}, alpha);
}

void check_mm(const Tensors& lhs, const Tensors& rhs) {
  check_items(kMm, {"lhs", lhs}, {"rhs", rhs}, [](const Item& left, const Item& right) {
    check_dtype(kMm, right, left);
    for (const Item& factor : {left, right}) {
      GPUOPS_CHECK(kMm, factor.tensor.dim() == 2, factor, " must be 2-d, but has shape ",
                   factor.tensor.sym_sizes());
    }
    const c10::SymInt& depth = left.tensor.sym_sizes()[1];
    GPUOPS_CHECK(kMm, is_equal(right.tensor.sym_sizes()[0], depth), right,
                 " must have as many rows as ", left, " has columns, ", depth, ", but has shape ",
                 right.tensor.sym_sizes());
  });
}

void check_word2vec(const Word2vecCall& call) {
  const char* op = kWord2vec;
  const Argument w_in{"w_in", call.w_in};
  const Argument w_out{"w_out", call.w_out};
  const Argument inputs{"inputs", call.inputs};
  const Argument input_offsets{"input_offsets", call.input_offsets};
  const Argument targets{"targets", call.targets};
  const Argument labels{"labels", call.labels};
  const Argument target_offsets{"target_offsets", call.target_offsets};
  const Argument lr{"lr", call.lr};

  check_table(w_in);
  check_table(w_out);
  check_same_size(w_out, w_in, 1, "width");
  check_same_device(op, w_out, w_in);
  for (const Argument& indices : {inputs, input_offsets, targets, target_offsets}) {
    check_index_dtype(op, indices);
    check_rank(op, indices, 1);
    check_limit(kWord2vec, indices.name, indices.tensor.sym_size(0), embedding::kMaxIdsOrRows,
                "entries");
  }
  GPUOPS_CHECK(op, holds(call.input_offsets.sym_size(0).sym_ge(1)),
               "input_offsets must have one entry more than there are examples, but is empty");
  check_same_size(target_offsets, input_offsets, 0, "length");
  check_rank(op, labels, 1);
  check_same_size(labels, targets, 0, "length");
  GPUOPS_CHECK(op, !call.labels.is_complex(), "labels must be real or bool, but is ",
               dtype_name(call.labels.scalar_type()));
  check_rank(op, lr, 0);
  check_floating(op, "lr", call.lr.scalar_type());
  const std::array read_only{inputs, input_offsets, targets, labels, target_offsets, lr};
  for (const Argument& argument : read_only) check_same_device(op, argument, w_in);

  if (call.w_in.is_meta()) return;
  const auto check_written = [&](Argument table) {
    check_no_self_overlap(op, table);
    for (const Argument& argument : read_only) check_no_overlap(op, table, argument);
  };
  check_written(w_in);
  if (call.update_out) check_written(w_out);
  check_no_overlap(op, w_in, w_out);
}

}  // namespace gpuops::aggregates
