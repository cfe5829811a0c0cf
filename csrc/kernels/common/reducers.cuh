// A reducer says how values become states, how two states combine, and what a state's result is.
//
//   identity()           changes no bit of a state that it is combined with
//   lift(value, index)   the state of one element
//   combine(a, b)        `a` covers earlier elements than `b`
//   result(state)
//   kIsAssociative       whether combining is exact, so that the order of brackets cannot show
//
// The few elements that a thread holds at once are reduced by the reducer's `Leaf`, whose state
// `from_leaf` turns into a full one. The two differ only in the width of an index.
#pragma once

#include <cstdint>
#include <cuda/std/limits>
#include <type_traits>

namespace gpuops {

template <typename T>
__device__ constexpr T lowest() {
  using Limits = cuda::std::numeric_limits<T>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

// NaN wins, and +0.0 beats -0.0, whichever comes first.
__device__ inline float maximum(float a, float b) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
}
__device__ inline double maximum(double a, double b) {
  return isnan(a) || isnan(b) ? a + b : fmax(a, b);
}
__device__ inline int64_t maximum(int64_t a, int64_t b) { return a < b ? b : a; }

__device__ inline float minimum(float a, float b) {
  float smaller;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(smaller) : "f"(a), "f"(b));
  return smaller;
}
__device__ inline double minimum(double a, double b) { return -maximum(-a, -b); }
__device__ inline int64_t minimum(int64_t a, int64_t b) { return b < a ? b : a; }

// The compiler may not fuse these into a multiply-add, and the integer ones wrap.
__device__ inline float add(float a, float b) { return __fadd_rn(a, b); }
__device__ inline double add(double a, double b) { return __dadd_rn(a, b); }
__device__ inline int64_t add(int64_t a, int64_t b) { return uint64_t(a) + uint64_t(b); }
__device__ inline float multiply(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double multiply(double a, double b) { return __dmul_rn(a, b); }
__device__ inline int64_t multiply(int64_t a, int64_t b) { return uint64_t(a) * uint64_t(b); }

// A float64 reciprocal is exact enough to round as a float32 division would. Eight divisions would
// make an unrolled loop around them three times as long.
template <typename T, int kCount>
__device__ void divide_all(T (&values)[kCount], uint32_t divisor) {
  const double reciprocal = 1.0 / divisor;
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    values[k] = std::is_same_v<T, float> ? values[k] * reciprocal : values[k] / divisor;
  }
}

// Reverses the order of values, exactly and in a way that undoes itself. Minima are found as the
// maxima of reversed values, which halves the number of kernels.
template <typename T>
__device__ T reversed(T value) {
  if constexpr (std::is_integral_v<T>) {
    return ~value;
  } else {
    return -value;
  }
}

// The defaults of a reducer that ignores indices.
template <typename Self, typename T, typename S = T>
struct ValueReducer {
  using Value = T;
  using State = S;
  using Leaf = Self;
  static constexpr bool kHasIndex = false;
  static constexpr bool kIsAssociative = std::is_integral_v<T>;

  __device__ static State lift(T value, int /*index*/) { return value; }
  __device__ static State from_leaf(State state, int64_t /*first_index*/) { return state; }
  __device__ static T result(State state) { return state; }
};

template <typename T>
struct Sum : ValueReducer<Sum<T>, T> {
  __device__ static T identity() { return -T{0}; }
  __device__ static T combine(T a, T b) { return add(a, b); }
  __device__ static T result(T sum) { return add(sum, T{0}); }  // -0.0 becomes +0.0, as in PyTorch
};

template <typename T>
struct Product : ValueReducer<Product<T>, T> {
  __device__ static T identity() { return 1; }
  __device__ static T combine(T a, T b) { return multiply(a, b); }
};

template <typename T>
struct Max : ValueReducer<Max<T>, T> {
  static constexpr bool kIsAssociative = true;
  __device__ static T identity() { return lowest<T>(); }
  __device__ static T combine(T a, T b) { return maximum(a, b); }
};

// The sum of exp(x) is exp(max) * sum.
template <typename T>
struct alignas(2 * sizeof(T)) ScaledSum {
  T max;
  T sum;
};

template <typename T>
struct LogSumExp : ValueReducer<LogSumExp<T>, T, ScaledSum<T>> {
  using State = ScaledSum<T>;

  __device__ static State identity() { return {lowest<T>(), 0}; }
  __device__ static State lift(T value, int /*index*/) { return {value, 1}; }
  __device__ static State combine(State a, State b) {
    const T gap = a.max == b.max ? 0 : fabs(a.max - b.max);  // equal infinities have no difference
    const bool a_leads = a.max > b.max;
    return {maximum(a.max, b.max),
            fma(a_leads ? b.sum : a.sum, decay(gap), a_leads ? a.sum : b.sum)};
  }
  __device__ static T result(State state) { return add(state.max, log(state.sum)); }

  // The fast exponential loses accuracy only for gaps so large that the term does not count.
  __device__ static float decay(float gap) { return __expf(-gap); }
  __device__ static double decay(double gap) { return exp(-gap); }
};

// The first largest value, or the first NaN, with its index.
template <typename T, typename Index = int64_t>
struct ArgMax {
  using Value = T;
  struct State {
    T value;
    Index index;
  };
  using Leaf = ArgMax<T, int>;
  static constexpr bool kHasIndex = true;
  static constexpr bool kIsAssociative = true;

  // It can win only if every value is the lowest, and then index 0 is right.
  __device__ static State identity() { return {lowest<T>(), 0}; }
  __device__ static State lift(T value, int index) { return {value, index}; }
  __device__ static State from_leaf(typename Leaf::State leaf, int64_t first_index) {
    return {leaf.value, static_cast<Index>(first_index + leaf.index)};
  }
  __device__ static State combine(State a, State b) {
    const bool b_wins = !(a.value >= b.value) && a.value == a.value;
    return {b_wins ? b.value : a.value, b_wins ? b.index : a.index};
  }
  __device__ static T result(State state) { return state.value; }
};

// The largest value, with the number of elements that equal it where ArgMax has the index.
template <typename T, typename Count = int64_t>
struct CountMax {
  using Value = T;
  using State = typename ArgMax<T, Count>::State;
  using Leaf = CountMax<T, T>;  // floating-point instructions have twice the rate
  static constexpr bool kHasIndex = true;
  static constexpr bool kIsAssociative = true;

  __device__ static State identity() { return {lowest<T>(), 0}; }
  __device__ static State lift(T value, int /*index*/) { return {value, 1}; }
  __device__ static State from_leaf(typename Leaf::State leaf, int64_t /*first_index*/) {
    return {leaf.value, static_cast<Count>(leaf.index)};
  }
  __device__ static State combine(State a, State b) {
    const T largest = maximum(a.value, b.value);
    const auto counts = [&](T value) { return value == largest ? Count{1} : Count{0}; };
    return {largest, counts(a.value) * a.index + counts(b.value) * b.index};
  }
  __device__ static T result(State state) { return state.value; }
};

// A reducer over kCount outputs at once.
template <typename R, int kCount>
struct Abreast {
  struct State {
    typename R::State of[kCount];
  };
  using Leaf = Abreast<typename R::Leaf, kCount>;
  static constexpr bool kIsAssociative = R::kIsAssociative;

  __device__ static State identity() {
    return each([](int) { return R::identity(); });
  }
  __device__ static State lift(const typename R::Value (&values)[kCount], int index) {
    return each([&](int i) { return R::lift(values[i], index); });
  }
  __device__ static State from_leaf(const typename Leaf::State& leaf, int64_t first_index) {
    return each([&](int i) { return R::from_leaf(leaf.of[i], first_index); });
  }
  __device__ static State combine(const State& a, const State& b) {
    return each([&](int i) { return R::combine(a.of[i], b.of[i]); });
  }

  __device__ static State each(const auto& state_of) {
    State state;
#pragma unroll
    for (int i = 0; i < kCount; ++i) state.of[i] = state_of(i);
    return state;
  }
};

}  // namespace gpuops
