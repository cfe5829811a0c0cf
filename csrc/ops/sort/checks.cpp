#include "ops/sort/checks.h"

#include "kernels/sort/problem.h"
#include "ops/common/checks.h"
#include "ops/common/parse.h"

namespace gpuops::sort {
namespace {

// A symbolic length gives 0 and is checked when the call runs. A guard on it would make
// torch.export refuse a dim that has no upper bound.
int64_t known_length(const at::Tensor& keys, const Call& call) {
  int64_t length = 1;
  for (const int64_t dim : listed(call.axes))
    length *= keys.sym_size(dim).maybe_as_int().value_or(0);
  return length;
}

Call check_keys(const char* op, Argument keys, at::IntArrayRef dim, bool descending) {
  check_real_dtype(op, keys.name, keys.tensor.scalar_type());
  check_rank_limit(op, keys);
  GPUOPS_CHECK(op, !dim.empty(), "dim must name at least one dim, but is []. To sort all of ",
               keys.name, " as one slice, list every dim.");
  const Call call{parse_dims(op, keys.name, keys.tensor.sym_sizes(), dim), descending};
  const int64_t length = known_length(keys.tensor, call);
  GPUOPS_CHECK(op, length <= kMaxLength, "a slice of ", keys.name, " may have at most ", kMaxLength,
               " elements, but dim ", dim, " of shape ", keys.tensor.sym_sizes(), " has ", length);
  return call;
}

Call check_pairs(const char* op, const at::Tensor& keys, const at::Tensor& values,
                 at::IntArrayRef dim, bool descending) {
  const Call call = check_keys(op, {"keys", keys}, dim, descending);
  check_same_device(op, {"values", values}, {"keys", keys});
  check_same_shape(op, {"values", values}, {"keys", keys});
  return call;
}

}  // namespace

Call check_sort(const at::Tensor& self, at::IntArrayRef dim, bool descending,
                OptionalDtype index_dtype) {
  const char* op = Sort::name;
  const Call call = check_keys(op, {"self", self}, dim, descending);
  check_position_dtype(op, index_dtype.value_or(at::kLong), known_length(self, call));
  return call;
}

Call check_sort_in_place(const at::Tensor& self, at::IntArrayRef dim, bool descending) {
  const char* op = SortInPlace::name;
  const Call call = check_keys(op, {"self", self}, dim, descending);
  check_no_self_overlap(op, {"self", self});
  return call;
}

Call check_sort_by_key(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                       bool descending) {
  return check_pairs(SortByKey::name, keys, values, dim, descending);
}

Call check_sort_by_key_in_place(const at::Tensor& keys, const at::Tensor& values,
                                at::IntArrayRef dim, bool descending) {
  const char* op = SortByKeyInPlace::name;
  const Call call = check_pairs(op, keys, values, dim, descending);
  check_no_self_overlap(op, {"keys", keys});
  check_no_self_overlap(op, {"values", values});
  check_no_overlap(op, {"keys", keys}, {"values", values});
  return call;
}

}  // namespace gpuops::sort
