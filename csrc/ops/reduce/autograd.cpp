#include "ops/common/autograd.h"

#include <ATen/ops/value_selecting_reduction_backward.h>
#include <torch/library.h>

#include "ops/reduce/derivative.h"

namespace gpuops::reduce {
namespace {

using Dims = std::vector<int64_t>;
using Sizes = std::vector<c10::SymInt>;

// In the order of Op.
constexpr std::array<const char*, kOpNames.size()> kNodeNames = {
    "GpuopsSumBackward",  "GpuopsMeanBackward",      "GpuopsProdBackward", "GpuopsAmaxBackward",
    "GpuopsAminBackward", "GpuopsLogsumexpBackward", "GpuopsMaxBackward",  "GpuopsMinBackward"};

const char* node_name(Op op) { return kNodeNames[static_cast<size_t>(op)]; }

// The enums are saved as integers, which compiled autograd can pack.
variable_list values_formula(const Upstream& upstream, const at::Tensor& input,
                             const at::Tensor& result, int64_t op, int64_t map, bool nans_tie,
                             const Dims& dims, bool keepdim, const Sizes& sizes,
                             at::ScalarType input_dtype) {
  const at::Tensor& grad = upstream.grads[0];
  const Derivative derivative{
      .op = static_cast<Op>(op),
      .map = static_cast<Map>(map),
      .nans_tie = nans_tie,
      .dims = dims,
      .sizes = sizes,
      .dtype = grad.scalar_type(),
      .input = input,
      .exact_result = result.defined() ? with_reduced_dims(result, dims, keepdim) : result};
  const at::Tensor unrounded = derivative.pull_back(with_reduced_dims(grad, dims, keepdim));
  return {unrounded.to(input_dtype).expand_symint(sizes)};
}

bool backward_can_use_result(const Reduction& reduction, const at::Tensor& self) {
  return picks_an_element(reduction.op) && reduction.map == Map::kIdentity &&
         widens_exactly(self.scalar_type(), reduction.dtype);
}

void differentiate(const Reduction& reduction, const at::Tensor& self, const at::Tensor& out) {
  if (!out.is_floating_point()) return;
  const Dims dims = vector_of(reduction.axes);
  // The tangent comes first, so that a saved result has it.
  if (const at::Tensor& tangent = tangent_of(self); tangent.defined()) {
    const Derivative derivative{.op = reduction.op,
                                .map = reduction.map,
                                .nans_tie = reduction.nans_tie,
                                .dims = dims,
                                .sizes = self.sym_sizes(),
                                .dtype = reduction.dtype,
                                .input = self._fw_primal(/*level=*/0)};
    set_tangent(out, derivative.push_forward(tangent).to(reduction.dtype).view_as(out));
  }
  if (needs_backward(self)) {
    record_backward<values_formula>(node_name(reduction.op), {self}, {out},
                                    is_linear(reduction.op, reduction.map) ? at::Tensor() : self,
                                    backward_can_use_result(reduction, self) ? out : at::Tensor(),
                                    static_cast<int64_t>(reduction.op),
                                    static_cast<int64_t>(reduction.map), reduction.nans_tie, dims,
                                    reduction.keepdim, self.sym_sizes().vec(), self.scalar_type());
  }
}

variable_list selection_formula(const Upstream& upstream, const at::Tensor& indices, int64_t dim,
                                bool keepdim, const Sizes& sizes) {
  const at::Tensor& grad = upstream.grads[0];
  if (!grad.key_set().has(c10::DispatchKey::Python)) {
    return {at::value_selecting_reduction_backward_symint(grad, dim, indices, sizes, keepdim)};
  }
  // On torch 2.11 that scatters into plain zeros, which DTensor refuses.
  const bool has_dim = keepdim || sizes.empty();
  return {grad.new_zeros_symint(sizes).scatter(dim, with_reduced_dims(indices, dim, has_dim),
                                               with_reduced_dims(grad, dim, has_dim))};
}

// The element at the index takes the whole gradient, even in a tie.
void differentiate(const Reduction& reduction, const at::Tensor& self,
                   const ValuesAndIndices& out) {
  const auto& [values, indices] = out;
  const Dims dims = vector_of(reduction.axes);
  const int64_t dim = dims.empty() ? 0 : dims.front();
  if (const at::Tensor& tangent = tangent_of(self); tangent.defined()) {
    const at::Tensor picks = with_reduced_dims(indices, dims, reduction.keepdim);
    set_tangent(values, tangent.gather(dim, picks).view_as(values));
  }
  if (needs_backward(self)) {
    record_backward<selection_formula>(node_name(reduction.op), {self}, {values}, indices, dim,
                                       reduction.keepdim, self.sym_sizes().vec());
  }
}

template <Name kName, auto kOp, typename Result, typename... Args>
void register_one(torch::Library& m, Reducing<kName, kOp, Result, Args...> /*op*/) {
  using This = Reducing<kName, kOp, Result, Args...>;
  m.impl(kName.text, [](c10::DispatchKeySet keys, const at::Tensor& self, Args... args) {
    Result out = below_autograd<This>(keys, self, args...);
    if (is_differentiated(self)) differentiate(This::parse(self, args...), self, out);
    return out;
  });
}

at::Tensor prod_of_others_autograd(c10::DispatchKeySet keys, const at::Tensor& self,
                                   at::IntArrayRef dim) {
  if (is_differentiated(self)) return prod_of_others(self, dim);
  return below_autograd<ProdOfOthers>(keys, self, dim);
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  for_each_operator([&](auto op) { register_one(m, op); });
  m.impl("_prod_of_others", prod_of_others_autograd);
}

TORCH_LIBRARY_IMPL(gpuops, CompositeExplicitAutograd, m) {
  m.impl("_prod_of_others", prod_of_others);
}

}  // namespace gpuops::reduce
