// The aggregates as callers see them: schemas, results' shapes (Meta) and C++ functions.

#include <ATen/ops/empty.h>

#include "gpuops/gpuops.h"
#include "ops/aggregates/backend.h"
#include "ops/aggregates/operators.h"
#include "ops/common/define_operator.h"

namespace gpuops::aggregates {
namespace {

struct MetaBackend {
  static at::Tensor dot(const Tensors& xs, const Tensors& /*ys*/, DotDtypes dtypes) {
    return at::empty({static_cast<int64_t>(xs.size())}, xs[0].options().dtype(dtypes.result));
  }

  static void axpy(const Tensors& /*ys*/, const Tensors& /*xs*/, const at::Tensor& /*alpha*/) {}

  static std::vector<at::Tensor> mm(const Tensors& lhs, const Tensors& rhs) {
    std::vector<at::Tensor> outs(lhs.size());
    for (size_t i = 0; i < outs.size(); ++i) {
      outs[i] = at::empty_symint({lhs[i].sym_size(0), rhs[i].sym_size(1)}, lhs[i].options());
    }
    return outs;
  }

  static at::Tensor word2vec(const Word2vecCall& call) {
    return at::empty({}, call.w_in.options());
  }
};

// Empty lists have no device, so they come to the kernel for all other backends and need only its
// checks.
struct NoBackend {
  [[noreturn]] static void refuse(const char* op) {
    C10_THROW_ERROR(NotImplementedError,
                    c10::str("gpuops::", op, ": takes only strided tensors on the CPU or CUDA"));
  }

  static at::Tensor dot(const auto&... /*arguments*/) { refuse(kDot); }
  static void axpy(const auto&... /*arguments*/) { refuse(kAxpy); }
  static std::vector<at::Tensor> mm(const auto&... /*arguments*/) { refuse(kMm); }
  static at::Tensor word2vec(const Word2vecCall& /*call*/) { refuse(kWord2vec); }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m, "multi_dot(Tensor[] xs, Tensor[] ys, *, ScalarType? dtype=None) -> Tensor");
  define_operator(m, "multi_axpy_(Tensor(a! -> *)[] ys, Tensor[] xs, Tensor alpha) -> ()");
  define_operator(m, "multi_mm(Tensor[] lhs, Tensor[] rhs) -> Tensor[]");
  define_operator(m,
                  "word2vec_step_(Tensor(a!) w_in, Tensor(b!) w_out, Tensor inputs, "
                  "Tensor input_offsets, Tensor targets, Tensor labels, Tensor target_offsets, "
                  "Tensor lr, *, bool update_out=True) -> Tensor");
}

TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<MetaBackend>::register_in(m); }

TORCH_LIBRARY_IMPL(gpuops, CompositeExplicitAutograd, m) { Operators<NoBackend>::register_in(m); }

}  // namespace gpuops::aggregates

namespace gpuops::ops {

at::Tensor multi_dot(at::TensorList xs, at::TensorList ys, std::optional<at::ScalarType> dtype) {
  return aggregates::dot_op().call(xs, ys, dtype);
}

void multi_axpy_(at::TensorList ys, at::TensorList xs, const at::Tensor& alpha) {
  aggregates::axpy_op().call(ys, xs, alpha);
}

std::vector<at::Tensor> multi_mm(at::TensorList lhs, at::TensorList rhs) {
  return aggregates::mm_op().call(lhs, rhs);
}

at::Tensor word2vec_step_(const at::Tensor& w_in, const at::Tensor& w_out, const at::Tensor& inputs,
                          const at::Tensor& input_offsets, const at::Tensor& targets,
                          const at::Tensor& labels, const at::Tensor& target_offsets,
                          const at::Tensor& lr, bool update_out) {
  static const auto handle = find_operator<decltype(word2vec_step_)>("gpuops::word2vec_step_");
  return handle.call(w_in, w_out, inputs, input_offsets, targets, labels, target_offsets, lr,
                     update_out);
}

}  // namespace gpuops::ops
