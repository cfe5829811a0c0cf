// The aggregates as callers see them: schemas and C++ functions.

#include "gpuops/gpuops.h"
#include "ops/aggregates/backend.h"
#include "ops/aggregates/operators.h"

namespace gpuops::aggregates {
namespace {

// Empty lists have no device, so they come to the kernel for all other backends and need only its
// checks.
struct NoBackend {
  [[noreturn]] static void refuse(const char* op) {
    C10_THROW_ERROR(NotImplementedError,
                    c10::str("gpuops::", op, ": takes only strided tensors on the CPU or CUDA"));
  }

  static at::Tensor dot(const auto&... /*arguments*/) { refuse(Dot::name); }
  static void axpy(const auto&... /*arguments*/) { refuse(Axpy::name); }
  static std::vector<at::Tensor> mm(const auto&... /*arguments*/) { refuse(Mm::name); }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m, "multi_dot(Tensor[] xs, Tensor[] ys, *, ScalarType? dtype=None) -> Tensor");
  define_operator(m, "multi_axpy_(Tensor(a! -> *)[] ys, Tensor[] xs, Tensor alpha) -> ()");
  define_operator(m, "multi_mm(Tensor[] lhs, Tensor[] rhs) -> Tensor[]");
}

TORCH_LIBRARY_IMPL(gpuops, CompositeExplicitAutograd, m) { Operators<NoBackend>::register_in(m); }

}  // namespace gpuops::aggregates

namespace gpuops::ops {

at::Tensor multi_dot(at::TensorList xs, at::TensorList ys, std::optional<at::ScalarType> dtype) {
  return aggregates::Dot::call(xs, ys, dtype);
}

void multi_axpy_(at::TensorList ys, at::TensorList xs, const at::Tensor& alpha) {
  aggregates::Axpy::call(ys, xs, alpha);
}

std::vector<at::Tensor> multi_mm(at::TensorList lhs, at::TensorList rhs) {
  return aggregates::Mm::call(lhs, rhs);
}

}  // namespace gpuops::ops
