// Reads the arguments of each of ATen's accumulations, by PyTorch's rules.

#include <ATen/ExpandUtils.h>

#include <numeric>

#include "ops/overrides/accumulation.h"
#include "ops/overrides/judge.h"

namespace gpuops::overrides {
namespace {

constexpr int64_t kNoDim = Accumulation::kNoDim;

// A complex sum is a sum of pairs.
Verdict judge_values(const at::Tensor& self, const at::Tensor& values, bool is_sum) {
  const at::ScalarType dtype = self.scalar_type();
  const bool is_pairs = is_sum && (dtype == at::kComplexFloat || dtype == at::kComplexDouble);
  const Verdict verdict = is_pairs ? Verdict::kTaken : judge_dtype(dtype);
  return verdict == Verdict::kTaken && !is_like(values, self) ? Verdict::kArguments : verdict;
}

bool is_any_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

at::Tensor at_least_1d(const at::Tensor& tensor) {
  return tensor.dim() == 0 ? tensor.unsqueeze(0) : tensor;
}

// The values have the target's rank, and one index replaces their coordinate along `dim`.
Accumulation along_dim(const at::Tensor& self, int64_t dim, at::Tensor index, at::Tensor values) {
  Accumulation sum{.values = std::move(values),
                   .shape = self.dim() == 0 ? at::DimVector{1} : at::DimVector(self.sizes()),
                   .indices = {{std::move(index), dim}}};
  sum.walked.resize(sum.shape.size());
  std::iota(sum.walked.begin(), sum.walked.end(), 0);
  sum.walked[dim] = kNoDim;
  return sum;
}

// The index has an element for each slice of `source`.
Described describe_slices(const at::Tensor& self, int64_t given_dim, const at::Tensor& index,
                          const at::Tensor& source, bool is_sum) {
  const Verdict verdict = judge_values(self, source, is_sum);
  if (verdict != Verdict::kTaken) return verdict;
  const std::optional<int64_t> dim = wrapped_dim(given_dim, self);
  if (!dim || !is_index_for(index, self) || index.dim() > 1) return Verdict::kArguments;
  if (index.numel() <= 1) return Verdict::kNothingMeets;
  if (self.dim() == 0) return Verdict::kArguments;
  at::DimVector shape(self.sizes());
  shape[*dim] = index.numel();
  if (source.sizes() != at::IntArrayRef(shape)) return Verdict::kArguments;
  at::DimVector strides(shape.size(), 0);
  strides[*dim] = index.stride(0);
  return along_dim(self, *dim, index.as_strided(shape, strides), source);
}

// The index has an element for each of `src`, or for each in a corner of it.
Described describe_elements(const at::Tensor& self, int64_t given_dim, const at::Tensor& index,
                            const at::Tensor& src, bool is_sum) {
  const Verdict verdict = judge_values(self, src, is_sum);
  if (verdict != Verdict::kTaken) return verdict;
  if (index.numel() <= 1) return Verdict::kNothingMeets;
  const std::optional<int64_t> dim = wrapped_dim(given_dim, self);
  const at::Tensor target = at_least_1d(self);
  if (!dim || !is_index_for(index, self) || index.dim() != target.dim() ||
      index.dim() != src.dim()) {
    return Verdict::kArguments;
  }
  if (index.size(*dim) == 1) return Verdict::kNothingMeets;
  for (int64_t each = 0; each < index.dim(); ++each) {
    const bool fits = each == *dim || index.size(each) <= target.size(each);
    if (!fits || index.size(each) > src.size(each)) return Verdict::kArguments;
  }
  const bool is_whole = index.sizes() == src.sizes();
  return along_dim(self, *dim, index,
                   is_whole ? src : src.as_strided(index.sizes(), src.strides()));
}

Described reduced_by(Described described, std::string_view reduce, bool include_self) {
  if (auto* accumulation = std::get_if<Accumulation>(&described)) {
    accumulation->reduce = reduce;
    accumulation->include_self = include_self;
  }
  return described;
}

// One list of integers for each dim that is indexed. A mask gives one for each of its own dims.
std::optional<c10::SmallVector<Accumulation::Index, 2>> listed_indices(
    const at::Tensor& self, const c10::List<std::optional<at::Tensor>>& indices) {
  c10::SmallVector<Accumulation::Index, 2> listed;
  int64_t dim = 0;
  for (const std::optional<at::Tensor> given : indices) {
    const at::Tensor index = given.value_or(at::Tensor());
    const bool is_mask = index.defined() && index.scalar_type() == at::kBool;
    const int64_t dims = is_mask ? index.dim() : 1;
    if (dims == 0 || dim + dims > self.dim()) return std::nullopt;
    if (index.defined() && !index.is_cpu() && index.device() != self.device()) return std::nullopt;
    if (is_mask) {
      if (index.sizes() != self.sizes().slice(dim, dims)) return std::nullopt;
      const at::Tensor found = index.nonzero().to(self.device());
      for (int64_t i = 0; i < dims; ++i) listed.push_back({found.select(1, i), dim + i});
    } else if (index.defined()) {
      listed.push_back({index.to(self.device()), dim});
      if (!is_index_for(listed.back().values, self)) return std::nullopt;
    }
    dim += dims;
  }
  if (listed.empty()) return std::nullopt;
  return listed;
}

std::optional<at::DimVector> broadcast_shape(c10::ArrayRef<Accumulation::Index> indices) {
  at::DimVector shape;
  for (const auto& index : indices) {
    if (!at::are_expandable(shape, index.values.sizes())) return std::nullopt;
    shape = at::infer_size_dimvector(shape, index.values.sizes());
  }
  return shape;
}

}  // namespace

Described describe_index_add(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                             const at::Tensor& source, const at::Scalar& alpha) {
  Described described = describe_slices(self, dim, index, source, /*is_sum=*/true);
  if (auto* sum = std::get_if<Accumulation>(&described)) {
    if (!alpha.isComplex()) {
      sum->alpha = alpha.toDouble();
    } else if (self.is_complex()) {
      sum->values = source.mul(alpha);
    } else {
      return Verdict::kArguments;
    }
  }
  return described;
}

Described describe_index_reduce(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                                const at::Tensor& source, std::string_view reduce,
                                bool include_self) {
  if (!is_any_of(reduce, {"prod", "mean", "amax", "amin"})) return Verdict::kArguments;
  return reduced_by(describe_slices(self, dim, index, source, /*is_sum=*/false), reduce,
                    include_self);
}

Described describe_scatter_add(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                               const at::Tensor& src) {
  return describe_elements(self, dim, index, src, /*is_sum=*/true);
}

Described describe_scatter_reduce(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                                  const at::Tensor& src, std::string_view reduce,
                                  bool include_self) {
  if (reduce == "max") reduce = "amax";
  if (reduce == "min") reduce = "amin";
  if (!is_any_of(reduce, {"sum", "prod", "mean", "amax", "amin"})) return Verdict::kArguments;
  return reduced_by(describe_elements(self, dim, index, src, reduce == "sum"), reduce,
                    include_self);
}

Described describe_scatter(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                           const at::Tensor& src, std::string_view reduce) {
  if (!is_any_of(reduce, {"add", "multiply"})) return Verdict::kArguments;
  return describe_scatter_reduce(self, dim, index, src, reduce == "add" ? "sum" : "prod", true);
}

Described describe_index_put(const at::Tensor& self,
                             const c10::List<std::optional<at::Tensor>>& indices,
                             const at::Tensor& values, bool accumulate, bool /*unsafe*/) {
  if (!accumulate) return Verdict::kOverwrites;
  const bool is_host_number = values.dim() == 0 && values.is_cpu();
  const at::Tensor moved = is_host_number ? values.to(self.device()) : values;
  const Verdict verdict = judge_values(self, moved, /*is_sum=*/true);
  if (verdict != Verdict::kTaken) return verdict;
  if (indices.size() == 1 && indices.get(0) && indices.get(0)->scalar_type() == at::kBool) {
    return Verdict::kNothingMeets;
  }
  auto listed = listed_indices(self, indices);
  const std::optional<at::DimVector> selected = listed ? broadcast_shape(*listed) : std::nullopt;
  if (!listed || !selected) return Verdict::kArguments;
  if (c10::multiply_integers(*selected) <= 1) return Verdict::kNothingMeets;

  // The indices' dims take the place of those that they select from, or else come first.
  const bool are_adjacent = listed->back().dim - listed->front().dim + 1 == std::ssize(*listed);
  const int64_t first = are_adjacent ? listed->front().dim : 0;
  Accumulation sum{.shape = at::DimVector(self.sizes()), .wraps = true};
  at::DimVector shape;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (dim == first) {
      shape.append(*selected);
      sum.walked.append(selected->size(), kNoDim);
    }
    if (std::ranges::count(*listed, dim, &Accumulation::Index::dim) > 0) continue;
    shape.push_back(self.size(dim));
    sum.walked.push_back(dim);
  }
  if (!at::is_expandable_to(moved.sizes(), shape)) return Verdict::kArguments;
  sum.values = moved.expand(shape);
  for (const auto& [index, dim] : *listed) {
    at::DimVector strides(shape.size(), 0);
    const at::Tensor expanded = index.expand(*selected);
    std::ranges::copy(expanded.strides(), strides.begin() + first);
    sum.indices.push_back({index.as_strided(shape, strides), dim});
  }
  return sum;
}

Described describe_put(const at::Tensor& self, const at::Tensor& index, const at::Tensor& source,
                       bool accumulate) {
  if (!accumulate) return Verdict::kOverwrites;
  const Verdict verdict = judge_values(self, source, /*is_sum=*/true);
  if (verdict != Verdict::kTaken) return verdict;
  if (index.numel() <= 1) return Verdict::kNothingMeets;
  if (!is_index_for(index, self) || index.scalar_type() != at::kLong ||
      index.numel() != source.numel()) {
    return Verdict::kArguments;
  }
  return Accumulation{.values = source.reshape(index.sizes()),
                      .shape = {self.numel()},
                      .walked = at::DimVector(index.dim(), kNoDim),
                      .indices = {{index, 0}},
                      .wraps = true};
}

}  // namespace gpuops::overrides
