#include <ATen/Context.h>
#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include "gpuops/gpuops.h"
#include "kernels/aggregates/tuning.h"
#include "ops/aggregates/backend.h"

namespace gpuops::aggregates {
namespace {

at::Tensor widened(const at::Tensor& tensor) {
  return tensor.to(at::toOpMathType(tensor.scalar_type()));
}

// torch.set_float32_matmul_precision lets oneDNN narrow float32 factors, and no guard stops it.
bool narrows_float32() {
  const at::Float32Precision precision =
      at::globalContext().float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL);
  return precision == at::Float32Precision::TF32 || precision == at::Float32Precision::BF16;
}

// BLAS may sum the whole depth in order. As on CUDA, runs of fixed length are added in float64.
at::Tensor multiply_in_runs(const at::Tensor& lhs, const at::Tensor& rhs, at::ScalarType dtype) {
  const auto run_at = [&](int64_t first) {
    const int64_t end = first + kMaxRunDepth;
    return lhs.slice(1, first, end).to(dtype).mm(rhs.slice(0, first, end).to(dtype));
  };
  if (lhs.size(1) <= kMaxRunDepth) return lhs.to(dtype).mm(rhs.to(dtype));
  at::Tensor sum = run_at(0).to(at::kDouble);
  for (int64_t first = kMaxRunDepth; first < lhs.size(1); first += kMaxRunDepth) {
    sum.add_(run_at(first));
  }
  return sum;
}

// ATen's dot is no tree, and the order of its sum follows the number of threads. Halving the
// outermost dim gives a tree of blocks whose products stay in L2.
at::Tensor dot_in_blocks(const at::Tensor& x, const at::Tensor& y, at::ScalarType dtype) {
  constexpr int64_t kBlockElements = 1 << 18;
  if (x.numel() <= kBlockElements) return ops::sum(x.to(dtype).mul(y.to(dtype)));
  int64_t dim = 0;
  while (x.size(dim) == 1) ++dim;
  const int64_t half = x.size(dim) / 2;
  return dot_in_blocks(x.slice(dim, 0, half), y.slice(dim, 0, half), dtype)
      .add_(dot_in_blocks(x.slice(dim, half), y.slice(dim, half), dtype));
}

struct CpuBackend {
  static at::Tensor dot(const Tensors& xs, const Tensors& ys, DotDtypes dtypes) {
    at::Tensor out =
        at::empty({static_cast<int64_t>(xs.size())}, xs[0].options().dtype(dtypes.result));
    for (int64_t i = 0; i < out.size(0); ++i) {
      out[i].copy_(dot_in_blocks(xs[i], ys[i], at::toOpMathType(dtypes.of_item(xs[i], ys[i]))));
    }
    return out;
  }

  static void axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha) {
    const auto count = static_cast<int64_t>(ys.size());
    const at::Tensor alphas = alpha.expand({count});
    for (int64_t i = 0; i < count; ++i) {
      const at::Tensor sum = widened(ys[i]);
      sum.add_(xs[i], alphas[i].to(sum.scalar_type()).item());
      if (!sum.is_same(ys[i])) ys[i].copy_(sum);
    }
  }

  static std::vector<at::Tensor> mm(const Tensors& lhs, const Tensors& rhs) {
    const at::ScalarType narrowest = narrows_float32() ? at::kDouble : at::kFloat;
    std::vector<at::Tensor> outs(lhs.size());
    for (size_t i = 0; i < outs.size(); ++i) {
      const at::ScalarType wide = c10::promoteTypes(lhs[i].scalar_type(), narrowest);
      outs[i] = multiply_in_runs(lhs[i], rhs[i], wide).to(lhs[i].scalar_type());
    }
    return outs;
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::aggregates
