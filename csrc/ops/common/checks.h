#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/Exception.h>

// Raises "gpuops::<op>: <message>". The message is built only on failure.
#define GPUOPS_CHECK(op, condition, ...) TORCH_CHECK(condition, "gpuops::", op, ": ", __VA_ARGS__)

namespace gpuops {

// A tensor with its name in the schema, for messages.
struct Argument {
  const char* name;
  const at::Tensor& tensor;
};

// On symbolic sizes this adds a run-time assertion where a comparison would add a guard.
inline bool holds(const c10::SymBool& condition) {
  return condition.expect_true(__FILE__, __LINE__);
}

inline bool is_equal(const c10::SymInt& a, const c10::SymInt& b) {
  if (a.is_heap_allocated() || b.is_heap_allocated()) return holds(a.sym_eq(b));
  return a.as_int_unchecked() == b.as_int_unchecked();
}

// The dtype as Python users know it, such as "float32".
std::string dtype_name(at::ScalarType dtype);

bool is_supported_float(at::ScalarType dtype);

void check_floating(const char* op, const char* name, at::ScalarType dtype);
void check_real_dtype(const char* op, const char* name, at::ScalarType dtype);
void check_index_dtype(const char* op, Argument argument);
// The `index_dtype` of results that count the elements of a slice.
void check_position_dtype(const char* op, at::ScalarType dtype, int64_t length);
void check_rank(const char* op, Argument argument, int64_t rank);
void check_same_device(const char* op, Argument argument, Argument reference);
void check_same_dtype(const char* op, Argument argument, Argument reference);
void check_same_shape(const char* op, Argument argument, Argument reference);

// A symbolic count is checked when it gets its value; a guard would narrow its range.
void check_limit(const char* op, const char* name, const c10::SymInt& count, int64_t limit,
                 const char* unit);

// One of the offsets that cut the `size` ids of `ids_name` into lists, for the CPU's kernels.
inline void check_offset(const char* op, const char* name, int64_t position, int64_t offset,
                         int64_t previous, const char* ids_name, int64_t size) {
  TORCH_CHECK_INDEX(0 <= offset && offset <= size, "gpuops::", op, ": ", name, " has ", offset,
                    " at position ", position, ", but must stay within ", ids_name, ", in [0, ",
                    size, "]");
  GPUOPS_CHECK(op, previous <= offset, name, " must not decrease, but has ", previous, " before ",
               offset, " at position ", position);
}

// These two look at addresses, so a meta tensor passes. Where strides are too tangled to tell,
// they refuse.
void check_no_self_overlap(const char* op, Argument written);
void check_no_overlap(const char* op, Argument written, Argument other);

// The one overlap that an elementwise update allows.
inline bool is_same_view(const at::Tensor& a, const at::Tensor& b) {
  return a.const_data_ptr() == b.const_data_ptr() && a.scalar_type() == b.scalar_type() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

}  // namespace gpuops
