#include <ATen/Context.h>
#include <ATen/ops/mm.h>

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/aggregates/launch.h"
#include "ops/aggregates/backend.h"
#include "ops/aggregates/pairs.h"
#include "ops/common/gpu.h"
#include "ops/common/views.h"

namespace gpuops::aggregates {
namespace {

// A launch takes items of one dtype.
template <typename Group>
class ByDtype {
 public:
  static constexpr std::array kDtypes{Dtype::kFloat16, Dtype::kBFloat16, Dtype::kFloat32,
                                      Dtype::kFloat64};

  Group& operator[](Dtype dtype) { return groups_[static_cast<size_t>(dtype)]; }

 private:
  std::array<Group, kDtypes.size()> groups_{};
};

void for_each_dtype(ByDtype<Pairs>& groups, const auto& launch) {
  for (const Dtype dtype : ByDtype<Pairs>::kDtypes) {
    Pairs& pairs = groups[dtype];
    pairs.dtype = dtype;
    if (!pairs.flat.empty() || !pairs.strided.empty()) launch(pairs);
  }
}

// Stands in for a pair with too many dims or two dtypes. It must live until the launch.
struct PackedPair {
  at::Tensor x;
  at::Tensor y;
  size_t position;
};

PackedPair add_packed(Pairs& pairs, const at::Tensor& x, const at::Tensor& y, size_t position) {
  PackedPair packed{x.contiguous(), y.contiguous(), position};
  add_pair(pairs, packed.x, packed.y, address_to_read(packed.y), position);
  return packed;
}

Product product_of(const at::Tensor& lhs, const at::Tensor& rhs, const at::Tensor& out) {
  return {.lhs = {address_to_read(lhs), lhs.strides()[0], lhs.strides()[1]},
          .rhs = {address_to_read(rhs), rhs.strides()[1], rhs.strides()[0]},
          .out = address_to_write(out),
          .rows = lhs.sizes()[0],
          .columns = rhs.sizes()[1],
          .depth = lhs.sizes()[1]};
}

// cuBLAS counts in 32 bits, and two of PyTorch's settings narrow its arithmetic past any guard.
bool suits_cublas(const Product& product, Dtype dtype) {
  if (std::max({product.rows, product.columns, product.depth, product.lhs.width_stride,
                product.lhs.depth_stride, product.rhs.width_stride, product.rhs.depth_stride}) >
      INT32_MAX) {
    return false;
  }
  at::Context& settings = at::globalContext();
  if (dtype == Dtype::kFloat16) return !settings.allowFP16AccumulationCuBLAS();
  return dtype != Dtype::kFloat32 || settings.blasPreferredBackend() != at::BlasBackend::Cublaslt ||
         settings.float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) !=
             at::Float32Precision::TF32;
}

void multiply_by_cublas(const at::Tensor& lhs, const at::Tensor& rhs, at::Tensor& out) {
  const at::NoTF32Guard true_float32;
  if (c10::isReducedFloatingType(out.scalar_type())) {
    // cuBLAS may round the parts of a split sum to its result's type.
    out.copy_(at::mm(lhs, rhs, at::kFloat));
  } else {
    at::mm_out(out, lhs, rhs);
  }
}

struct CudaBackend {
  static at::Tensor dot(const Tensors& xs, const Tensors& ys, DotDtypes dtypes) {
    const Gpu gpu(xs[0]);
    at::Tensor out = gpu.empty({static_cast<int64_t>(xs.size())}, dtypes.result);
    if (wants_only_shapes(out)) return out;
    ByDtype<Pairs> groups;
    groups[dtype_of(xs[0])].flat.reserve(xs.size());
    std::vector<PackedPair> copies;
    bool has_empty_item = false;
    for (size_t i = 0; i < xs.size(); ++i) {
      const at::ScalarType dtype = dtypes.of_item(xs[i], ys[i]);
      if (ys[i].numel() == 0) {
        has_empty_item = true;
      } else if (xs[i].scalar_type() != dtype || ys[i].scalar_type() != dtype) {
        const at::Tensor x = xs[i].to(dtype);
        copies.push_back(add_packed(groups[dtype_of(x)], x, ys[i].to(dtype), i));
      } else if (Pairs& pairs = groups[dtype_of(xs[i])];
                 !add_pair(pairs, xs[i], ys[i], address_to_read(ys[i]), i)) {
        copies.push_back(add_packed(pairs, xs[i], ys[i], i));
      }
    }
    if (has_empty_item) out.zero_();
    for_each_dtype(groups, [&](const Pairs& pairs) {
      gpu.run(plan_dots(pairs), [&](void* workspace, auto stream) {
        launch_dots(pairs, {out.mutable_data_ptr(), dtype_of(out)}, workspace, stream);
      });
    });
    return out;
  }

  static void axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha) {
    if (wants_only_shapes(alpha)) return;
    const Gpu gpu(alpha);
    ByDtype<Pairs> groups;
    groups[dtype_of(ys[0])].flat.reserve(ys.size());
    std::vector<PackedPair> copies;
    for (size_t i = 0; i < ys.size(); ++i) {
      if (ys[i].numel() == 0) continue;
      Pairs& pairs = groups[dtype_of(ys[i])];
      if (!add_pair(pairs, xs[i], ys[i], address_to_write(ys[i]), i)) {
        copies.push_back(add_packed(pairs, xs[i], ys[i], i));
      }
    }
    const Scalars alphas{address_to_read(alpha), dtype_of(alpha),
                         alpha.dim() == 0 ? 0 : alpha.stride(0)};
    for_each_dtype(groups, [&](const Pairs& pairs) {
      gpu.run(plan_axpys(pairs),
              [&](void* /*workspace*/, auto stream) { launch_axpys(pairs, alphas, stream); });
    });
    for (const PackedPair& packed : copies) ys[packed.position].copy_(packed.y);
  }

  static std::vector<at::Tensor> mm(const Tensors& lhs, const Tensors& rhs) {
    using Products = std::vector<Product>;
    const Gpu gpu(lhs[0]);
    std::vector<at::Tensor> outs(lhs.size());
    ByDtype<Products> groups;
    groups[dtype_of(lhs[0])].reserve(lhs.size());
    for (size_t i = 0; i < outs.size(); ++i) {
      outs[i] = gpu.empty({lhs[i].sym_sizes()[0], rhs[i].sym_sizes()[1]}, lhs[i].scalar_type());
      if (wants_only_shapes(outs[i]) || outs[i].numel() == 0) continue;
      const Product product = product_of(lhs[i], rhs[i], outs[i]);
      const Dtype dtype = dtype_of(outs[i]);
      if (fills_gpu_alone(product) && suits_cublas(product, dtype)) {
        if (!outs[i].is_meta()) multiply_by_cublas(lhs[i], rhs[i], outs[i]);
      } else {
        groups[dtype].push_back(product);
      }
    }
    for (const Dtype dtype : ByDtype<Products>::kDtypes) {
      const Products& products = groups[dtype];
      if (products.empty()) continue;
      const Plan plan = plan_products(products, dtype, gpu.limits());
      gpu.run(plan, [&](void* workspace, auto stream) {
        launch_products(plan, dtype, workspace, stream);
      });
    }
    return outs;
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::aggregates
