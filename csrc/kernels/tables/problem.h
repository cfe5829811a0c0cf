// An optimizer's step on the rows of several tables, as pointers. The CPU code shares it.
#pragma once

#include <span>

#include "kernels/segments/problem.h"

namespace gpuops::tables {

enum class Rule : uint8_t {
  kSgd,
  kAdagrad,
  kRowwiseAdagrad,
  kAdam,
  kRowSquares,  // only adds the squares of each row's gradient to the first state, for a norm
};

constexpr bool has_states_per_element(Rule rule) {
  return rule == Rule::kAdagrad || rule == Rule::kAdam;
}

// The tables are stacked, so that one key names a table and a row. Each is contiguous.
struct Table {
  void* weights;
  void* states[2];     // of the accumulator type: for each element, or for each row
  double* step;        // the steps so far; may be null where the rule does not depend on it
  const float* scale;  // of the gradient; may be null
  uint32_t first_key;
  uint32_t end_key;
  int32_t width;
  uint32_t seed;  // of stochastic rounding; begin_step mixes the step into it
  // begin_step sets the rest.
  float factor;         // of the gradient
  double rate;          // the learning rate of this step
  double square_share;  // what a square adds to its row's state
};

struct Options {
  Rule rule;
  double lr;
  const void* lr_scale;  // multiplies it; may be null
  Dtype lr_scale_dtype;
  double lr_decay;
  double eps;
  double betas[2];
  bool maximizes;
  bool rounds_stochastically;
};

// Id i adds `shares[i]` times the row of gradients that begins at `places[i]` to the row `keys[i]`.
struct Gradients {
  const void* values;
  int64_t size;
  Dtype dtype;  // the tables', or their accumulator's
  segments::Ids keys;
  const int64_t* places;
  int64_t place_step;  // which divides all of them
  const void* shares;  // of the accumulator type; null if all are 1
};

struct Step {
  std::span<const Table> tables;  // in the order of their keys
  Dtype dtype;                    // of their weights
  Gradients gradients;
  Options options;
};

}  // namespace gpuops::tables
