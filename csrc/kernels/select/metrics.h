// The arithmetic of a search for neighbours, for both devices.
#pragma once

#include <cmath>

#include "kernels/select/problem.h"

namespace gpuops::select {

// Differences come first, so points far from the origin lose nothing.
template <Metric kMetric, typename Sum>
GPUOPS_HOST_DEVICE Sum add_term(Sum sum, Sum x, Sum y) {
  if constexpr (kMetric == Metric::kL1) return sum + std::abs(x - y);
  if constexpr (kMetric == Metric::kL2) return sum + (x - y) * (x - y);
  return sum + x * y;
}

template <typename Sum>
GPUOPS_HOST_DEVICE Sum distance_of(Metric metric, Sum sum) {
  return metric == Metric::kL2 ? std::sqrt(sum) : sum;
}

template <typename Body>
void dispatch_metric(Metric metric, const Body& body) {
  if (metric == Metric::kL1) return body.template operator()<Metric::kL1>();
  if (metric == Metric::kL2) return body.template operator()<Metric::kL2>();
  return body.template operator()<Metric::kDot>();
}

}  // namespace gpuops::select
