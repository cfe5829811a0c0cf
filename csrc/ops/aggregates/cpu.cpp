#include <ATen/Context.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <ATen/ThreadLocalState.h>
#include <ATen/ops/empty.h>
#include <c10/util/ScopeExit.h>

#include "gpuops/gpuops.h"
#include "kernels/aggregates/tuning.h"
#include "ops/aggregates/backend.h"

// Null in a torch that has another BLAS. Returns the calling thread's earlier setting.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int MKL_Set_Num_Threads_Local(int threads);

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

int set_mkl_threads(int threads) {
  return MKL_Set_Num_Threads_Local != nullptr ? MKL_Set_Num_Threads_Local(threads) : 0;
}

// BLAS may share the depth out among its threads, so that their number shows in the bits. MKL has
// to be told to use one. The others do so in a parallel region, of which two tasks make sure.
void for_each_with_serial_blas(int64_t count, const auto& visit) {
  const at::ThreadLocalState state;
  at::parallel_for(0, std::max<int64_t>(count, 2), 1, [&](int64_t begin, int64_t end) {
    const at::ThreadLocalStateGuard guard(state);
    at::get_num_threads();  // The first call in a thread sets MKL's number, so it must come before.
    const auto restore =
        c10::make_scope_exit([earlier = set_mkl_threads(1)] { set_mkl_threads(earlier); });
    for (int64_t i = begin; i < std::min(end, count); ++i) visit(i);
  });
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
    constexpr int64_t kTileSide = 256;
    struct Tile {
      size_t item;
      int64_t row;
      int64_t column;
    };
    std::vector<at::Tensor> outs(lhs.size());
    std::vector<Tile> tiles;
    for (size_t i = 0; i < outs.size(); ++i) {
      outs[i] = at::empty({lhs[i].size(0), rhs[i].size(1)}, lhs[i].options());
      for (int64_t row = 0; row < outs[i].size(0); row += kTileSide) {
        for (int64_t column = 0; column < outs[i].size(1); column += kTileSide)
          tiles.push_back({i, row, column});
      }
    }
    for_each_with_serial_blas(std::ssize(tiles), [&](int64_t number) {
      const Tile& tile = tiles[number];
      const auto rows_of = [&](const at::Tensor& x) {
        return x.slice(0, tile.row, tile.row + kTileSide);
      };
      const auto columns_of = [&](const at::Tensor& x) {
        return x.slice(1, tile.column, tile.column + kTileSide);
      };
      const at::ScalarType wide = c10::promoteTypes(outs[tile.item].scalar_type(), narrowest);
      columns_of(rows_of(outs[tile.item]))
          .copy_(multiply_in_runs(rows_of(lhs[tile.item]), columns_of(rhs[tile.item]), wide));
    });
    return outs;
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::aggregates
