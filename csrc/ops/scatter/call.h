// What a call asks for. An absent tensor is undefined.
#pragma once

#include <array>

#include "kernels/scatter/problem.h"
#include "ops/common/parse.h"
#include "ops/scatter/operators.h"

namespace gpuops::scatter {

// The operator that was called and its own names for the arguments, for messages.
struct Caller {
  const char* op;
  const char* rows = "x";
  const char* target = "target";
};

struct EdgeTensors {
  at::Tensor source;
  at::Tensor target;
  c10::SymInt num_sources;
  c10::SymInt num_targets;
  at::Tensor by_target;
  at::Tensor by_source;

  [[nodiscard]] c10::SymInt count() const {
    return (target.defined() ? target : source).sym_size(0);
  }
};

struct ContestTensors {
  at::Tensor rivals;
  at::Tensor weight;
  at::Tensor extremes;
  bool is_reversed = false;
};

inline ContestTensors contest_of(Maybe rivals, Maybe weight, Maybe extremes, bool is_reversed) {
  return {or_undefined(rivals), or_undefined(weight), or_undefined(extremes), is_reversed};
}

inline Reduce parse_reduce(const char* op, std::string_view reduce) {
  constexpr std::array<std::string_view, 4> kNames = {"sum", "mean", "amax", "amin"};
  return parse_option<Reduce>(op, "reduce", reduce, kNames);
}

inline bool is_extreme(Reduce reduce) { return reduce == Reduce::kMax || reduce == Reduce::kMin; }

// The elements of what _group_edges returns.
inline c10::SymInt groups_size(const c10::SymInt& edges, const c10::SymInt& num_targets,
                               bool has_sources) {
  return edges * (has_sources ? 3 : 2) + num_targets + 1;
}

}  // namespace gpuops::scatter
