// Whether a call is taken, why not, and the counts of that which the report shows.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace gpuops::overrides {

// An operator with its in-place and out= forms.
enum class Call : uint8_t {
  kIndexAdd,
  kIndexReduce,
  kScatterAdd,
  kScatterReduce,
  kScatter,
  kIndexPut,
  kPut,
  kEmbeddingBackward,
  kBagBackward,
  kIndex,
  kIndexSelect,
  kGather,
  kSum,
  kMean,
  kAmax,
  kAmin,
  kSort,
  kTopK,
  kFused,
};
inline constexpr std::array<std::string_view, 19> kCallNames = {"index_add",
                                                                "index_reduce",
                                                                "scatter_add",
                                                                "scatter_reduce",
                                                                "scatter",
                                                                "index_put",
                                                                "put",
                                                                "embedding backward",
                                                                "embedding_bag backward",
                                                                "index",
                                                                "index_select",
                                                                "gather",
                                                                "sum",
                                                                "mean",
                                                                "amax",
                                                                "amin",
                                                                "sort",
                                                                "topk",
                                                                "fused by torch.compile"};

enum class Verdict : uint8_t {
  kTaken,
  kNotFaster,
  kExact,
  kNothingMeets,
  kOverwrites,
  // From here on, PyTorch's kernel may give other bits in the next run.
  kDtype,
  kArguments,
  kOverlap,
  kTooLarge,
};
inline constexpr std::array<std::string_view, 9> kReasons = {
    "",
    "gpuops is not known to be faster at this shape",
    "integers are exact in any order",
    "no two values can meet",
    "it does not accumulate",
    "gpuops has no kernel for this dtype",
    "the arguments are unusual or invalid",
    "the result may overlap itself or an argument",
    "it has too many indices, rows or dims"};

inline bool is_repeatable(Verdict verdict) { return verdict < Verdict::kDtype; }

inline std::atomic<int64_t>& count_of(Call call, Verdict verdict) {
  static std::array<std::array<std::atomic<int64_t>, kReasons.size()>, kCallNames.size()> counts{};
  return counts[static_cast<size_t>(call)][static_cast<size_t>(verdict)];
}

// Counts the call, and returns whether it is taken.
inline bool record(Call call, Verdict verdict) {
  count_of(call, verdict).fetch_add(1, std::memory_order_relaxed);
  return verdict == Verdict::kTaken;
}

}  // namespace gpuops::overrides
