// Translates a checked call into the kernels' terms.
#pragma once

#include <ATen/OpMathType.h>

#include "ops/common/views.h"
#include "ops/scatter/call.h"

namespace gpuops::scatter {

// Keeps alive the few copies that a call's views may need.
class Views {
 public:
  Slices slices(const at::Tensor& tensor, int64_t dim = 0) {
    if (!tensor.defined()) return {};
    StridedLayout columns;
    for (int64_t other = tensor.dim() - 1; other >= 0; --other) {
      if (other != dim && !columns.add_outer(tensor.size(other), tensor.stride(other))) {
        return slices(keep(tensor.clone(at::MemoryFormat::Contiguous)), dim);
      }
    }
    return {address_to_read(tensor), dtype_of(tensor), tensor.stride(dim), columns};
  }

  // Rows that many edges read are worth a copy that takes the widest loads. The gradient of a
  // sum, whose strides are all 0, is the usual case.
  Slices gathered_slices(const at::Tensor& tensor, int64_t dim, int64_t edges) {
    const bool pays = dim == 0 && tensor.stride(-1) != 1 && edges >= 2 * tensor.size(0);
    return slices(pays ? keep(tensor.contiguous()) : tensor, dim);
  }

  Weights weights(const at::Tensor& weight, const at::Tensor& x) {
    if (!weight.defined()) return {};
    const at::Tensor wide = keep(weight.to(at::toOpMathType(x.scalar_type())));
    if (wide.dim() == 1) return {address_to_read(wide), wide.stride(0)};
    return {address_to_read(wide), wide.stride(0), wide.stride(1), x.size(2)};
  }

  Contest contest(const ContestTensors& contest) {
    if (!contest.rivals.defined()) return {};
    return {slices(contest.rivals), weights(contest.weight, contest.rivals),
            slices(contest.extremes), contest.is_reversed};
  }

  // Without their groups.
  static Edges edges(const EdgeTensors& edges) {
    const auto count = static_cast<uint32_t>(edges.count().expect_int());
    const auto end = [&](const at::Tensor& list, const c10::SymInt& num_rows) {
      return Ids{.values = list.defined() ? index_view({list, 1}) : IndexView{},
                 .count = count,
                 .num_rows = static_cast<uint32_t>(num_rows.expect_int())};
    };
    return {count, end(edges.source, edges.num_sources), end(edges.target, edges.num_targets)};
  }

  void add_groups(Edges& edges, bool has_sources, const at::Tensor& groups) {
    const bool is_usable =
        groups.is_contiguous() && Alignment(address_to_read(groups), Dtype::kInt32).elements() > 1;
    auto* words = static_cast<uint32_t*>(
        address_to_read(keep(is_usable ? groups : groups.clone(at::MemoryFormat::Contiguous))));
    uint32_t* offsets = words + 2 * int64_t{edges.count};
    const uint32_t num_rows = edges.targets.num_rows;
    edges.by_target = {reinterpret_cast<segments::Entry*>(words), offsets, edges.count, num_rows};
    edges.neighbours = has_sources ? offsets + num_rows + 1 : nullptr;
  }

 private:
  at::Tensor keep(const at::Tensor& tensor) { return kept_.emplace_back(tensor); }

  c10::SmallVector<at::Tensor, 4> kept_;
};

}  // namespace gpuops::scatter
