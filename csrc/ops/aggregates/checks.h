// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/aggregates/call.h"

namespace gpuops::aggregates {

inline constexpr const char* kDot = "multi_dot";
inline constexpr const char* kAxpy = "multi_axpy_";
inline constexpr const char* kMm = "multi_mm";
inline constexpr const char* kWord2vec = "word2vec_step_";

DotDtypes check_dot(const Tensors& xs, const Tensors& ys, OptionalDtype dtype);
void check_axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha);
void check_mm(const Tensors& lhs, const Tensors& rhs);
void check_word2vec(const Word2vecCall& call);

}  // namespace gpuops::aggregates
