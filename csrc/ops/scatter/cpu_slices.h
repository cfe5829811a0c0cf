// Reads and writes parts of rows on the CPU. Dtypes are a run-time choice for each part, so that
// the loops around these exist once for each accumulator type.
#pragma once

#include <array>
#include <cmath>

#include "kernels/scatter/problem.h"
#include "ops/common/cpu_rows.h"
#include "ops/common/dispatch.h"

namespace gpuops::scatter {

// Calls body<T>() with the type that `dtype` names, which is one that Acc accumulates.
template <typename Acc, typename Body>
void dispatch_summed_as(Dtype dtype, const Body& body) {
  if constexpr (std::is_same_v<Acc, float>) {
    if (dtype == Dtype::kFloat16) return body.template operator()<c10::Half>();
    if (dtype == Dtype::kBFloat16) return body.template operator()<c10::BFloat16>();
  } else if constexpr (std::is_integral_v<Acc>) {
    if (dtype == Dtype::kUInt8) return body.template operator()<uint8_t>();
    if (dtype == Dtype::kInt8) return body.template operator()<int8_t>();
    if (dtype == Dtype::kInt16) return body.template operator()<int16_t>();
    if (dtype == Dtype::kInt32) return body.template operator()<int32_t>();
  }
  body.template operator()<Acc>();
}

// Calls visit(value, element) for each of `values` and its element of the row, from `column` on.
template <typename Acc, typename Visit>
void for_each_column(const Slices& slices, uint32_t row, int64_t column, std::span<Acc> values,
                     const Visit& visit) {
  dispatch_summed_as<Acc>(slices.dtype, [&]<typename T>() {
    T* elements = static_cast<T*>(slices.data) + row * slices.row_stride;
    const int64_t size = std::ssize(values);
    if (slices.columns.steps_by(1)) {
      for (int64_t k = 0; k < size; ++k) visit(values[k], elements[column + k]);
    } else {
      for (int64_t k = 0; k < size; ++k) {
        visit(values[k], elements[slices.columns.offset_of(column + k)]);
      }
    }
  });
}

template <typename Acc>
void read_row(const Slices& slices, uint32_t row, int64_t column, std::span<Acc> values) {
  // NOLINTNEXTLINE(*-signed-char-misuse): an int8 is a number here
  for_each_column(slices, row, column, values, [](Acc& value, auto element) { value = element; });
}

template <typename Acc>
void write_row(const Slices& slices, uint32_t row, int64_t column, std::span<Acc> values) {
  for_each_column(slices, row, column, values,
                  []<typename T>(Acc value, T& element) { element = static_cast<T>(value); });
}

template <typename Acc>
void apply_weight(const Weights& weights, uint32_t edge, int64_t column, std::span<Acc> values) {
  if (weights.data == nullptr) return;
  const Acc* of_edge = static_cast<const Acc*>(weights.data) + edge * weights.edge_stride;
  while (!values.empty()) {
    const Acc weight = of_edge[column / weights.head_width * weights.head_stride];
    const int64_t size =
        std::min(std::ssize(values), weights.head_width - column % weights.head_width);
    for (Acc& value : values.first(size)) value *= weight;
    values = values.subspan(size);
    column += size;
  }
}

// Room for a part of a row, left uninitialised.
template <typename Acc>
struct RowBuffer {
  // NOLINTNEXTLINE(*-member-init)
  explicit RowBuffer(int64_t size) : values(storage.data(), size) {}

  std::array<Acc, kTaskColumns> storage;
  std::span<Acc> values;
};

inline uint32_t row_at(const Ids& end, uint32_t edge) {
  return end.values.data != nullptr ? static_cast<uint32_t>(end.values[edge]) : edge;
}

// Zeroes the values in the columns where the edge's message was not its target's extreme, or NaN.
template <typename Acc>
void keep_winners(const Contest& contest, const Edges& edges, uint32_t edge, int64_t column,
                  std::span<Acc> values) {
  if (contest.rivals.data == nullptr) return;
  const uint32_t source = row_at(contest.is_reversed ? edges.targets : edges.sources, edge);
  const uint32_t target = row_at(contest.is_reversed ? edges.sources : edges.targets, edge);
  RowBuffer<Acc> message(std::ssize(values));
  read_row(contest.rivals, source, column, message.values);
  apply_weight(contest.weights, edge, column, message.values);
  for_each_column(contest.extremes, target, column, message.values,
                  []<typename T>(Acc& value, T extreme) {
                    const auto rounded = static_cast<Acc>(static_cast<T>(value));
                    value = rounded == static_cast<Acc>(extreme) || std::isnan(rounded) ? 1 : 0;
                  });
  for (size_t k = 0; k < values.size(); ++k) values[k] = message.values[k] != 0 ? values[k] : 0;
}

}  // namespace gpuops::scatter
