// The dtypes that reductions and sorts take.
#pragma once

#include "ops/common/checks.h"

namespace gpuops {

inline void check_real_dtype(const char* op, const char* name, at::ScalarType dtype) {
  const bool is_integer = dtype == at::kBool || dtype == at::kByte || dtype == at::kChar ||
                          dtype == at::kShort || dtype == at::kInt || dtype == at::kLong;
  GPUOPS_CHECK(op, is_integer || is_supported_float(dtype), name,
               " must be float16, bfloat16, float32, float64, bool, uint8, int8, int16, int32 or ",
               "int64, but is ", dtype_name(dtype));
}

}  // namespace gpuops
