// Cuts a broadcast shape into blocks that are small enough to store.
#pragma once

#include <ATen/ops/cat.h>

#include <algorithm>
#include <utility>

#include "kernels/common/integer_math.h"
#include "ops/broadcast/call.h"
#include "ops/reduce/operators.h"

namespace gpuops::broadcast {

class Block {
 public:
  explicit Block(const Shape& shape) : sizes_(shape), starts_(shape.size(), 0) {}

  [[nodiscard]] const Shape& sizes() const { return sizes_; }
  [[nodiscard]] int64_t start(int64_t dim) const { return starts_[dim]; }

  // The part that this block sees of a tensor which broadcasts to the whole shape.
  [[nodiscard]] at::Tensor of(at::Tensor tensor) const {
    if (!tensor.defined()) return tensor;
    const int64_t leading = std::ssize(sizes_) - tensor.dim();
    for (const int64_t dim : listed(is_cut_)) {
      if (dim < leading || is_one(tensor.sym_size(dim - leading))) continue;
      tensor = tensor.narrow_symint(dim - leading, starts_[dim], sizes_[dim]);
    }
    return tensor;
  }

  [[nodiscard]] Inputs of(const Inputs& inputs) const {
    return transformed(inputs, [&](const at::Tensor& input) { return of(input); });
  }

  [[nodiscard]] std::pair<Block, Block> split(int64_t dim, int64_t first_size) const {
    Block first = *this;
    first.is_cut_.set(dim);
    Block second = first;
    first.sizes_[dim] = first_size;
    second.sizes_[dim] = sizes_[dim] - first_size;
    second.starts_[dim] += first_size;
    return {std::move(first), std::move(second)};
  }

 private:
  Shape sizes_;
  at::DimVector starts_;
  DimSet is_cut_;
};

class Blocks {
 public:
  // A shape with a symbolic size stays whole.
  Blocks(const Shape& shape, int64_t most_elements) : whole_(shape) {
    const auto sizes = c10::asIntArrayRefSlowOpt(shape);
    if (!sizes) return;
    limits_.assign(sizes->begin(), sizes->end());
    while (c10::multiply_integers(limits_) > most_elements) {
      // Even sides reuse the operands most, but vector loops want a long last dim.
      auto longest = std::max_element(limits_.begin(), limits_.end() - 1);
      if (*longest == 1 || limits_.back() > *longest * kLastDimBias) longest = limits_.end() - 1;
      *longest = ceil_div(*longest, int64_t{2});
    }
  }

  [[nodiscard]] const Block& whole() const { return whole_; }

  // Cuts `block` along `axes`, and joins what `leaf` makes of the parts as a balanced tree, so that
  // long sums stay accurate. `join` gets two neighbours, in order, and the dim between them.
  template <typename Leaf>
  std::invoke_result_t<Leaf, Block> fold(const Block& block, const DimSet& axes, const Leaf& leaf,
                                         const auto& join) const {
    for (int64_t dim = 0; dim < std::ssize(limits_); ++dim) {
      const int64_t size = block.sizes()[dim].expect_int();
      if (!axes[dim] || size <= limits_[dim]) continue;
      const auto [first, second] =
          block.split(dim, ceil_div(size, limits_[dim]) / 2 * limits_[dim]);
      const auto of_first = fold(first, axes, leaf, join);
      return join(of_first, fold(second, axes, leaf, join), dim);
    }
    return leaf(block);
  }

  // Visits slabs, which are whole along `axes`.
  void for_each_slab(const DimSet& axes, const auto& visit) const {
    const auto leaf = [&](const Block& slab) {
      visit(slab);
      return nullptr;
    };
    fold(whole_, ~axes, leaf, [](auto... /*nothing*/) { return nullptr; });
  }

  // Reduces terms_of(block) over a slab, keeping its dims. The reducer must be one that can be
  // applied to its own results. Terms that are undefined, which stands for zero, stay so.
  at::Tensor reduce_slab(const Block& slab, const DimSet& axes, Reducer reducer,
                         const auto& terms_of) const {
    const auto reduced = [&](const at::Tensor& terms, at::IntArrayRef dims) {
      if (dims.empty()) return terms;
      return reduce::Reduce::call(terms, name_of(reducer), dims, /*keepdim=*/true, "identity",
                                  std::nullopt, std::nullopt);
    };
    const auto leaf = [&](const Block& block) {
      const at::Tensor terms = terms_of(block);
      return terms.defined() ? reduced(terms.expand_symint(block.sizes()), listed(axes)) : terms;
    };
    return fold(slab, axes, leaf, [&](const at::Tensor& a, const at::Tensor& b, int64_t dim) {
      return a.defined() ? reduced(at::cat({a, b}, dim), dim) : a;
    });
  }

  // The same over the whole shape. It writes nothing in place, for autograd and vmap.
  at::Tensor reduce_whole(const DimSet& axes, Reducer reducer, const auto& terms_of) const {
    const auto leaf = [&](const Block& slab) { return reduce_slab(slab, axes, reducer, terms_of); };
    return fold(whole_, ~axes, leaf, [](const at::Tensor& a, const at::Tensor& b, int64_t dim) {
      return a.defined() ? at::cat({a, b}, dim) : a;
    });
  }

 private:
  static constexpr int64_t kLastDimBias = 8;

  Block whole_;
  at::DimVector limits_;  // of a block's sizes
};

}  // namespace gpuops::broadcast
