// The arithmetic of the optimizers, for both devices.
#pragma once

#include <cmath>
#include <cstring>

#include "kernels/tables/problem.h"

namespace gpuops::tables {

// MurmurHash3's finaliser: every bit of the input reaches every bit of the result.
GPUOPS_HOST_DEVICE inline uint32_t mixed(uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x85ebca6bU;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
  return bits ^ bits >> 16;
}

// Counts the step, and works out what depends on its number. `lr` includes its scale.
GPUOPS_HOST_DEVICE inline Table begin_step(Table table, const Options& options, double lr) {
  const double step = table.step != nullptr ? ++*table.step : 1;
  table.seed = mixed(mixed(table.seed) + static_cast<uint32_t>(static_cast<uint64_t>(step)));
  table.factor = (table.scale != nullptr ? *table.scale : 1) * (options.maximizes ? -1.0F : 1.0F);
  table.square_share =
      options.rule == Rule::kRowSquares || table.width == 0 ? 1 : 1.0 / table.width;
  table.rate = lr / (1 + (step - 1) * options.lr_decay);
  if (options.rule == Rule::kAdam) {
    table.rate *= sqrt(1 - pow(options.betas[1], step)) / (1 - pow(options.betas[0], step));
  }
  return table;
}

// value / (sqrt(square) + eps). In float32 the GPU's own root and reciprocal, each within an ulp or
// two, take a fifth of the instructions.
template <typename Acc>
GPUOPS_HOST_DEVICE Acc over_root(Acc value, Acc square, Acc eps) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Acc) == sizeof(float)) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(square));
    return __fdividef(value, square + eps);
  }
#endif
  return value / (std::sqrt(square) + eps);
}

// Each of these updates its states, and returns what the rate multiplies.

template <typename Acc>
GPUOPS_HOST_DEVICE Acc adagrad(Acc grad, Acc& sum, Acc eps) {
  sum += grad * grad;
  return over_root(grad, sum, eps);
}

template <typename Acc>
GPUOPS_HOST_DEVICE Acc adam(Acc grad, Acc& mean, Acc& square, const Options& options) {
  mean += (grad - mean) * static_cast<Acc>(1 - options.betas[0]);
  square += (grad * grad - square) * static_cast<Acc>(1 - options.betas[1]);
  return over_root(mean, square, static_cast<Acc>(options.eps));
}

// The noise of one row. It depends on the seed, the step and the row, and not on who computes it.
GPUOPS_HOST_DEVICE inline uint32_t noise_of(uint32_t seed, uint32_t row) {
  return mixed(seed + row * 0x2545f491U);
}

// One of the two neighbours of `value` in a half type, the nearer one the likelier. That type then
// holds it exactly. Noise of under half a step is added, and the sum is rounded to whole steps.
GPUOPS_HOST_DEVICE inline float rounded_at_random(float value, Dtype dtype, uint32_t row_noise,
                                                  uint32_t column) {
  const auto from_bits = [](uint32_t bits) {
    float number = 0;
    memcpy(&number, &bits, sizeof(number));
    return number;
  };
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  const bool is_float16 = dtype == Dtype::kFloat16;
  // The power of two that `value` lies above. Below the least, steps stay the same.
  const float least = is_float16 ? 0x1p-14F : 0x1p-110F;
  const float power = fminf(fmaxf(from_bits(bits & 0x7f800000U), least), 0x1p100F);
  const float step = is_float16 ? 0x1p-10F : 0x1p-7F;  // as a share of it

  // The row's noise is uniform, and so is each column's. It has no more bits than fit beside the
  // value's, so that a value that needs no rounding gets none.
  const uint32_t noise_bits = is_float16 ? 12 : 15;
  const uint32_t noise = (row_noise + column * 0x9e3779b9U) >> (32 - noise_bits);
  const float one_to_two = from_bits(0x3f800000U | (2 * noise + 1) << (22 - noise_bits));
  const float noisy = value + (one_to_two * step - 1.5F * step) * power;
  const float huge = 0x1.8p23F * step;  // times `power`, a float whose last bit is one step
  return noisy + huge * power - huge * power;
}

}  // namespace gpuops::tables
