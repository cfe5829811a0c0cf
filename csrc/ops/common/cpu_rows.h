// The CPU's inner loops over one row.
#pragma once

#include <c10/util/Half.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpuops {

// Less work than this does not pay for waking a thread.
inline constexpr int64_t kElementsPerThread = 1 << 15;
inline constexpr int64_t kChunk = 128;         // the longest sum that is not a tree
inline constexpr int64_t kTaskColumns = 1024;  // a task's results stay in L1
inline constexpr int64_t kPrefetchDistance = 4;

// The compiler vectorises every other type's loop, but float16 needs the F16C instructions, which
// a build for any x86-64 may not assume.
template <typename T>
inline constexpr bool kVectorises = !std::is_same_v<T, c10::Half>;

#ifdef __x86_64__
// Both functions return how many columns they did.

[[gnu::target("avx,f16c")]] inline size_t add_halves(std::span<float> sum, const c10::Half* row,
                                                     float factor) {
  size_t k = 0;
  for (; k + 8 <= sum.size(); k += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row + k));
    _mm256_storeu_ps(&sum[k], _mm256_loadu_ps(&sum[k]) + factor * _mm256_cvtph_ps(halves));
  }
  return k;
}

[[gnu::target("avx,f16c")]] inline size_t store_halves(c10::Half* row, std::span<float> sum) {
  size_t k = 0;
  for (; k + 8 <= sum.size(); k += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(&sum[k]), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(row + k), halves);
  }
  return k;
}

template <typename Body>
[[gnu::target("avx2,f16c"), gnu::flatten]] void with_avx2(const Body& body) {
  body();
}
#endif

// Runs a copy of `body` compiled for AVX2 if the CPU has that. Without FMA, its bits are the same.
template <typename Body>
void with_wide_vectors(const Body& body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c")) return with_avx2(body);
#endif
  body();
}

// Rows come in no order, and the hardware prefetcher needs a few lines to pick each of them up.
template <typename T>
void prefetch_row(const T* row, size_t columns) {
  constexpr size_t kLineBytes = 64;
  constexpr size_t kMaxBytes = 512;
  for (size_t at = 0; at < std::min(columns * sizeof(T), kMaxBytes); at += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(row) + at);
  }
}

template <typename In, typename Acc>
void add_row(std::span<Acc> sum, const In* row, int64_t stride, Acc factor = 1) {
  if (stride != 1) {
    for (size_t k = 0; k < sum.size(); ++k) sum[k] += factor * static_cast<Acc>(row[k * stride]);
    return;
  }
  size_t k = 0;
#ifdef __x86_64__
  if constexpr (std::is_same_v<In, c10::Half>) {
    if (__builtin_cpu_supports("f16c")) k = add_halves(sum, row, factor);
  }
#endif
  for (; k < sum.size(); ++k) sum[k] += factor * static_cast<Acc>(row[k]);
}

// Adds only the columns that `position` won.
template <typename In, typename Acc>
void add_won_columns(std::span<Acc> sum, const In* row, int64_t stride, const int32_t* winners,
                     int32_t position) {
  for (size_t k = 0; k < sum.size(); ++k) {
    const auto value = static_cast<Acc>(row[k * stride]);
    sum[k] += winners[k] == position ? value : Acc{0};
  }
}

// The bits of four add_row calls, with four streams of loads in flight and a quarter of the stores.
template <typename In, typename Acc>
void add_four_rows(std::span<Acc> sum, const In* a, const In* b, const In* c, const In* d) {
  for (size_t k = 0; k < sum.size(); ++k) {
    sum[k] = sum[k] + static_cast<Acc>(a[k]) + static_cast<Acc>(b[k]) + static_cast<Acc>(c[k]) +
             static_cast<Acc>(d[k]);
  }
}

template <typename Out, typename Acc>
void store_row(Out* row, int64_t stride, std::span<Acc> sum) {
  if (stride != 1) {
    for (size_t k = 0; k < sum.size(); ++k) row[k * stride] = static_cast<Out>(sum[k]);
    return;
  }
  size_t k = 0;
#ifdef __x86_64__
  if constexpr (std::is_same_v<Out, c10::Half>) {
    if (__builtin_cpu_supports("f16c")) k = store_halves(row, sum);
  }
#endif
  for (; k < sum.size(); ++k) row[k] = static_cast<Out>(sum[k]);
}

}  // namespace gpuops
