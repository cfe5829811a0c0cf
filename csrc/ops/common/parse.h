// Reads the arguments that several families take: an option given by name, and a list of dims.
#pragma once

#include <ATen/core/DimVector.h>
#include <c10/core/SymIntArrayRef.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>
#include <vector>

#include "ops/common/checks.h"

namespace gpuops {

inline constexpr int64_t kDimSetSize = 64;  // as in ATen
using DimSet = std::bitset<kDimSetSize>;

inline at::DimVector listed(const DimSet& set) {
  at::DimVector dims;
  for (int64_t dim = 0; dims.size() < set.count(); ++dim) {
    if (set[dim]) dims.push_back(dim);
  }
  return dims;
}

// As autograd saves them.
inline std::vector<int64_t> vector_of(const DimSet& set) {
  return at::IntArrayRef(listed(set)).vec();
}

// `choices` are the names of Enum's values, in order.
template <typename Enum>
Enum parse_option(const char* op, const char* argument, std::string_view value,
                  std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, value);
  GPUOPS_CHECK(op, found != choices.end(), argument, " must be one of ", c10::Join(", ", choices),
               ", but is \"", value, "\"");
  return static_cast<Enum>(found - choices.begin());
}

inline void check_rank_limit(const char* op, Argument argument) {
  GPUOPS_CHECK(op, argument.tensor.dim() <= kDimSetSize, argument.name, " may have at most ",
               kDimSetSize, " dims, but has ", argument.tensor.dim());
}

// An empty list means every dim. `shape` is within the rank limit, and messages call it `owner`'s.
inline DimSet parse_dims(const char* op, const char* owner, c10::SymIntArrayRef shape,
                         at::IntArrayRef dims) {
  const int64_t rank = std::ssize(shape);
  const DimSet all = DimSet().set() >> (kDimSetSize - rank);
  if (dims.empty()) return all;
  const int64_t bound = std::max<int64_t>(rank, 1);  // a 0-d shape takes 0 and -1
  DimSet named;
  for (const int64_t dim : dims) {
    TORCH_CHECK_INDEX(-bound <= dim && dim < bound, "gpuops::", op, ": dim must be from ", -bound,
                      " to ", bound - 1, " for ", owner, " of shape ", shape, ", but is ", dim);
    const int64_t axis = dim < 0 ? dim + bound : dim;
    GPUOPS_CHECK(op, !named[axis], "dim must name each dim once, but ", dims, " repeats ", axis);
    named.set(axis);
  }
  return named & all;
}

}  // namespace gpuops
