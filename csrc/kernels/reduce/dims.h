// A reduction's dims, split into the kept and the reduced, ordered and merged.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "kernels/common/stable_sort_few.h"
#include "kernels/common/strided_layout.h"
#include "kernels/reduce/problem.h"

namespace gpuops::reduce {

// Innermost first, without those of size 1. Its fixed capacity keeps planning off the heap.
class DimList {
 public:
  DimList() {}  // NOLINT(*-member-init): only the first `size_` are ever read

  void add_outer(const Dim& dim) {
    if (dim.size != 1) dims_[size_++] = dim;
  }

  [[nodiscard]] std::span<const Dim> dims() const { return {dims_.data(), size_}; }

  [[nodiscard]] int64_t elements() const {
    int64_t product = 1;
    for (const Dim& dim : dims()) product *= dim.size;
    return product;
  }

  // Puts the shortest step through the input first, and dims that take no step last.
  void sort_by_memory() {
    std::span dims(dims_.data(), size_);
    stable_sort_few(dims,
                    [](const Dim& dim) { return static_cast<uint64_t>(dim.strides[kIn]) - 1; });
  }

  // Empty if too many dims remain after merging.
  [[nodiscard]] std::optional<StridedLayout> layout(Slot slot) const {
    StridedLayout layout;
    for (const Dim& dim : dims()) {
      if (!layout.add_outer(dim.size, dim.strides[slot])) return std::nullopt;
    }
    return layout;
  }

 private:
  union {  // which leaves them uninitialised
    std::array<Dim, 64> dims_;
  };
  size_t size_ = 0;
};

struct SplitDims {
  DimList kept;
  DimList reduced;
  // Whether the elements may be taken in any order. Over trailing dims the bits are promised to
  // depend on the values alone, so there it takes a reducer for which order cannot show.
  bool may_reorder;

  explicit SplitDims(const Problem& problem) {
    bool is_trailing = true;
    for (size_t i = problem.dims.size(); i-- > 0;) {
      const Dim& dim = problem.dims[i];
      if (dim.is_named && dim.size != 1 && !kept.dims().empty()) is_trailing = false;
      (dim.is_named ? reduced : kept).add_outer(dim);
    }
    may_reorder =
        !gives_indices(problem.op) && (is_associative(problem.op, problem.dtype) || !is_trailing);
    kept.sort_by_memory();
    if (may_reorder) reduced.sort_by_memory();
  }
};

}  // namespace gpuops::reduce
