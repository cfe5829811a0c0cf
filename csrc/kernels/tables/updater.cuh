// The writer for runs.cuh that applies an optimizer's rule to each row's summed gradient.
#pragma once

#include "kernels/common/gathered.cuh"
#include "kernels/common/numeric.cuh"
#include "kernels/segments/launch.h"
#include "kernels/segments/run.cuh"
#include "kernels/segments/tuning.h"
#include "kernels/tables/rules.h"

namespace gpuops::tables {

// One pass over the sorted ids, for a window of columns. Row-wise Adagrad on rows wider than a
// window first adds to the state in every window, and then moves the weights in every window.
struct Pass {
  const Table* tables;
  int table_count;
  Options options;
  float eps;  // converted once, for all but float64
  int first_column;
  bool adds_to_rows;
  bool moves_weights;
};

// Rules with a state for each element have kernels of their own, which keeps the others' short.
enum class States : uint8_t { kNoneOrPerRow, kPerElement };

// A team has a power of two of lanes, and so lies within a warp.
template <typename T, int kColumns, States kStates>
class Updater {
 public:
  static constexpr int kVector = kColumns;
  static constexpr int kBlocksPerSm = segments::kWholeRowBlocksPerSm;
  template <typename In>
  static constexpr int kBatch = segments::kWholeRowBatch;
  using Acc = Accumulator<T>;
  using Args = Pass;
  using Values = Vector<Acc, kVector>;

  struct Old {
    Packed<T, kVector> weights;
    Acc row_state;
  };

  __device__ Updater(const segments::RunsArgs& /*args*/, const Pass& pass, int64_t column)
      : pass_(pass), column_(pass.first_column + column) {}

  __device__ void fetch(uint32_t key, Old& old) const {
    if (!seek(key) || column_ >= width_) return;
    const uint32_t row = key - first_key_;
    if (pass_.moves_weights) old.weights.load(in_row(weights_, row));
    if constexpr (kStates == States::kPerElement) {
      // Registers for these would cost a block an SM.
      prefetch(in_row(state_, row));
      if (pass_.options.rule == Rule::kAdam) prefetch(in_row(second_state(), row));
    } else if (state_) {
      old.row_state = *global(state_ + row);
    }
  }

  __device__ void write(uint32_t key, const segments::Run<Sum<Acc>, kVector>& run,
                        const Old& old) const {
    if (run.count == 0 || !seek(key)) return;
    const uint32_t row = key - first_key_;
    const bool has_columns = column_ < width_;
    Values steps;
#pragma unroll
    for (int k = 0; k < kVector; ++k) steps[k] = run.values[k] * factor_;

    Acc rate = rate_;
    if constexpr (kStates == States::kPerElement) {
      if (has_columns) apply_states(row, steps);
    } else if (state_) {
      Acc state = old.row_state;
      if (pass_.adds_to_rows) {
        state = fma(team_sum(has_columns ? squares_of(steps) : 0), square_share_, state);
        if (threadIdx.x == 0 && has_columns) *global(state_ + row) = state;
      }
      rate = over_root(rate, state, eps());
    }
    if (has_columns && pass_.moves_weights) move_weights(row, old.weights.unpack(), rate, steps);
  }

 private:
  // Keys come in order, so the table is nearly always that of the key before, and in registers.
  // Returns whether any table has the key.
  __device__ bool seek(uint32_t key) const {
    if (__builtin_expect(key - first_key_ < rows_, true)) return true;
    number_ = table_number(pass_.tables, pass_.table_count, key);
    const Table& table = pass_.tables[number_];
    first_key_ = table.first_key;
    rows_ = table.end_key - table.first_key;
    width_ = table.width;
    weights_ = static_cast<T*>(table.weights);
    state_ = static_cast<Acc*>(table.states[0]);
    seed_ = table.seed;
    factor_ = table.factor;
    rate_ = table.rate;
    square_share_ = table.square_share;
    return key - first_key_ < rows_;
  }

  __device__ static int table_number(const Table* tables, int count, uint32_t key) {
    return first_where(count - 1, [&](int at) { return key < tables[at].end_key; });
  }

  __device__ Acc eps() const {
    return sizeof(Acc) == sizeof(float) ? pass_.eps : pass_.options.eps;
  }

  __device__ Acc* second_state() const {
    return static_cast<Acc*>(pass_.tables[number_].states[1]);
  }

  template <typename Element>
  __device__ static Element* global(Element* address) {
    __builtin_assume(__isGlobal(address));
    return address;
  }

  template <typename Element>
  __device__ Element* in_row(Element* data, uint32_t row) const {
    return global(data + (uint64_t{row} * width_ + column_));
  }

  __device__ static void prefetch(const void* address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
  }

  __device__ static Acc squares_of(const Values& values) {
    Acc squares = 0;
#pragma unroll
    for (int k = 0; k < kVector; ++k) squares = fma(values[k], values[k], squares);
    return squares;
  }

  // It also parts the lanes' reads of a row's state from the first lane's write.
  __device__ static Acc team_sum(Acc value) {
    if (blockDim.x == kWarpSize) {
#pragma unroll
      for (int distance = 1; distance < kWarpSize; distance *= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
      }
      __syncwarp();
      return value;
    }
    const uint32_t team = ((1U << blockDim.x) - 1) << (threadIdx.y * blockDim.x % kWarpSize);
#pragma unroll 1
    for (int distance = 1; distance < blockDim.x; distance *= 2) {
      value += __shfl_xor_sync(team, value, distance);
    }
    __syncwarp(team);
    return value;
  }

  __device__ void apply_states(uint32_t row, Values& steps) const {
    Values& first_cells = *reinterpret_cast<Values*>(in_row(state_, row));
    Values first = first_cells;
    if (pass_.options.rule == Rule::kAdagrad) {
#pragma unroll
      for (int k = 0; k < kVector; ++k) steps[k] = adagrad(steps[k], first[k], eps());
    } else {
      Values& second_cells = *reinterpret_cast<Values*>(in_row(second_state(), row));
      Values second = second_cells;
#pragma unroll
      for (int k = 0; k < kVector; ++k)
        steps[k] = adam(steps[k], first[k], second[k], pass_.options);
      second_cells = second;
    }
    first_cells = first;
  }

  __device__ void move_weights(uint32_t row, const Vector<T, kVector>& old, Acc rate,
                               const Values& steps) const {
    Values values;
#pragma unroll
    for (int k = 0; k < kVector; ++k) values[k] = fma(-rate, steps[k], widen(old[k]));
    if constexpr (sizeof(T) == 2) {
      constexpr Dtype kDtype = std::is_same_v<T, __half> ? Dtype::kFloat16 : Dtype::kBFloat16;
      if (pass_.options.rounds_stochastically) {
        const uint32_t noise = noise_of(seed_, row);
#pragma unroll
        for (int k = 0; k < kVector; ++k)
          values[k] = rounded_at_random(values[k], kDtype, noise, column_ + k);
      }
    }
    Vector<T, kVector> result;
#pragma unroll
    for (int k = 0; k < kVector; ++k) result[k] = narrow<T>(values[k]);
    store(in_row(weights_, row), result);
  }

  const Pass& pass_;
  uint32_t column_;
  // The table of the last key.
  mutable int number_;
  mutable uint32_t first_key_ = 0;
  mutable uint32_t rows_ = 0;
  mutable uint32_t width_;
  mutable T* weights_;
  mutable Acc* state_;
  mutable uint32_t seed_;
  mutable float factor_;
  mutable Acc rate_;
  mutable Acc square_share_;
};

}  // namespace gpuops::tables
