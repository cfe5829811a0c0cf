#include "ops/common/checks.h"

#include <algorithm>

#include "ops/common/overlap.h"

namespace gpuops {

std::string dtype_name(at::ScalarType dtype) {
  return std::string(c10::getDtypeNames(dtype).first);
}

bool is_supported_float(at::ScalarType dtype) {
  return dtype == at::kHalf || dtype == at::kBFloat16 || dtype == at::kFloat ||
         dtype == at::kDouble;
}

void check_floating(const char* op, const char* name, at::ScalarType dtype) {
  GPUOPS_CHECK(op, is_supported_float(dtype), name,
               " must be float16, bfloat16, float32 or float64, but is ", dtype_name(dtype));
}

void check_real_dtype(const char* op, const char* name, at::ScalarType dtype) {
  const bool is_integer = dtype == at::kBool || dtype == at::kByte || dtype == at::kChar ||
                          dtype == at::kShort || dtype == at::kInt || dtype == at::kLong;
  GPUOPS_CHECK(op, is_integer || is_supported_float(dtype), name,
               " must be float16, bfloat16, float32, float64, bool, uint8, int8, int16, int32 or ",
               "int64, but is ", dtype_name(dtype));
}

void check_index_dtype(const char* op, Argument argument) {
  const at::ScalarType dtype = argument.tensor.scalar_type();
  GPUOPS_CHECK(op, dtype == at::kInt || dtype == at::kLong, argument.name,
               " must be int32 or int64, but is ", dtype_name(dtype));
}

void check_position_dtype(const char* op, at::ScalarType dtype, int64_t length) {
  constexpr int64_t kMaxInt16Length = int64_t{INT16_MAX} + 1;
  GPUOPS_CHECK(op, dtype == at::kLong || dtype == at::kInt || dtype == at::kShort,
               "index_dtype must be int64, int32 or int16, but is ", dtype_name(dtype));
  GPUOPS_CHECK(op, dtype != at::kShort || length <= kMaxInt16Length,
               "index_dtype int16 is too small for a slice of ", length,
               " elements, as it counts at most ", kMaxInt16Length, ". Pass int32 or int64.");
}

void check_rank(const char* op, Argument argument, int64_t rank) {
  GPUOPS_CHECK(op, argument.tensor.dim() == rank, argument.name, " must be ", rank,
               "-d, but has shape ", argument.tensor.sym_sizes());
}

void check_limit(const char* op, const char* name, const c10::SymInt& count, int64_t limit,
                 const char* unit) {
  const int64_t known = count.maybe_as_int().value_or(0);
  GPUOPS_CHECK(op, known <= limit, name, " may have at most ", limit, " ", unit, ", but has ",
               known);
}

void check_same_device(const char* op, Argument argument, Argument reference) {
  GPUOPS_CHECK(op, argument.tensor.device() == reference.tensor.device(), argument.name,
               " must be on the device of ", reference.name, ", ", reference.tensor.device(),
               ", but is on ", argument.tensor.device());
}

void check_same_shape(const char* op, Argument argument, Argument reference) {
  const c10::SymIntArrayRef shape = argument.tensor.sym_sizes();
  const c10::SymIntArrayRef wanted = reference.tensor.sym_sizes();
  GPUOPS_CHECK(op, std::ranges::equal(shape, wanted, is_equal), argument.name,
               " must have the shape of ", reference.name, ", ", wanted, ", but has shape ", shape);
}

void check_same_dtype(const char* op, Argument argument, Argument reference) {
  const at::ScalarType dtype = argument.tensor.scalar_type();
  const at::ScalarType wanted = reference.tensor.scalar_type();
  GPUOPS_CHECK(op, dtype == wanted, argument.name, " must have the dtype of ", reference.name, ", ",
               dtype_name(wanted), ", but is ", dtype_name(dtype));
}

void check_no_self_overlap(const char* op, Argument written) {
  const at::Tensor& tensor = written.tensor;
  GPUOPS_CHECK(op, tensor.is_meta() || !may_overlap_itself(tensor), written.name,
               " is written to, so its elements must not overlap, but it has shape ",
               tensor.sizes(), " and strides ", tensor.strides(), ". Pass a clone.");
}

void check_no_overlap(const char* op, Argument written, Argument other) {
  GPUOPS_CHECK(op, written.tensor.is_meta() || !may_overlap(written.tensor, other.tensor),
               written.name, " is written to, so it must not overlap ", other.name,
               ". Pass a clone of ", other.name, ".");
}

}  // namespace gpuops
