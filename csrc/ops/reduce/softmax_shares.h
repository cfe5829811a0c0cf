#pragma once

#include <ATen/core/Tensor.h>

#include <limits>

namespace gpuops::reduce {

// The terms' shares of a logsumexp's gradient, which are still to be divided by their sum.
//
// exp(terms - logsumexp) would be wrong by the result's rounding, which at 1e8 is all of it. Terms
// that equal an infinite `largest` share equally, as they do at any finite value.
inline at::Tensor softmax_shares(const at::Tensor& terms, const at::Tensor& largest) {
  const at::Tensor if_infinite =
      largest.masked_fill(largest.isfinite(), std::numeric_limits<double>::quiet_NaN());
  return terms.sub(largest).masked_fill(terms.eq(if_infinite), 0).exp();
}

}  // namespace gpuops::reduce
