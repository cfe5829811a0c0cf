// Moves elements whose size is known only at run time. A sort never looks inside them.
#pragma once

#include "kernels/sort/plan.h"

namespace gpuops::sort {

// Calls body<Unsigned>() with the type of that size, which is from kMinBytes to kMaxBytes.
template <int kMinBytes, int kMaxBytes, typename Body>
__device__ __forceinline__ void dispatch_size(int bytes, const Body& body) {
  if constexpr (kMinBytes < kMaxBytes) {
    if (bytes < kMaxBytes) return dispatch_size<kMinBytes, kMaxBytes / 2>(bytes, body);
  }
  if constexpr (kMaxBytes == 8) body.template operator()<uint64_t>();
  if constexpr (kMaxBytes == 4) body.template operator()<uint32_t>();
  if constexpr (kMaxBytes == 2) body.template operator()<uint16_t>();
  if constexpr (kMaxBytes == 1) body.template operator()<uint8_t>();
}

template <typename T>
__device__ T* elements_of(const View& view) {
  __builtin_assume(__isGlobal(view.data));
  return static_cast<T*>(view.data);
}

__device__ inline int64_t offset_of(const View& view, int64_t slice_offset, uint32_t position) {
  return slice_offset + view.positions.offset_of(position);
}

// Where sorted keys go, with their positions or the values that lay there.
struct Outputs {
  View keys;
  View indices;
  View source_values;
  View values;
};

// A 16-byte value moves as two words.
__device__ inline int words_per_value(const Outputs& outputs) {
  return outputs.values.element_bytes > sizeof(uint64_t) ? 2 : 1;
}

// Writes the sorted keys of one slice, for a kernel whose values do not overwrite their source.
class SliceWriter {
 public:
  __device__ SliceWriter(const Outputs& outputs, int64_t slice)
      : outputs_(outputs),
        keys_(outputs.keys.slices.offset_of(slice)),
        indices_(outputs.indices.slices.offset_of(slice)),
        source_values_(outputs.source_values.slices.offset_of(slice)),
        values_(outputs.values.slices.offset_of(slice)) {}

  // `for_each(visit)` calls visit(place, bits, position) for each of the thread's keys.
  template <int kMaxKeyBytes, typename ForEach>
  __device__ __forceinline__ void write(const ForEach& for_each) const {
    const auto& [keys, indices, source_values, values] = outputs_;
    dispatch_size<kMaxKeyBytes == 8 ? 8 : 1, kMaxKeyBytes>(keys.element_bytes, [&]<typename T>() {
      for_each([&](uint32_t place, auto bits, uint32_t) {
        elements_of<T>(keys)[offset_of(keys, keys_, place)] = bits;
      });
    });
    if (indices.data) {
      dispatch_size<2, 8>(indices.element_bytes, [&]<typename T>() {
        for_each([&](uint32_t place, auto, uint32_t position) {
          elements_of<T>(indices)[offset_of(indices, indices_, place)] = position;
        });
      });
    }
    if (!values.data) return;
    const int words = words_per_value(outputs_);
    dispatch_size<1, 8>(values.element_bytes, [&]<typename T>() {
      for (int word = 0; word < words; ++word) {
        for_each([&](uint32_t place, auto, uint32_t position) {
          const int64_t from = offset_of(source_values, source_values_, position) * words + word;
          elements_of<T>(values)[offset_of(values, values_, place) * words + word] =
              __ldg(elements_of<T>(source_values) + from);
        });
      }
    });
  }

 private:
  const Outputs& outputs_;
  int64_t keys_;
  int64_t indices_;
  int64_t source_values_;
  int64_t values_;
};

}  // namespace gpuops::sort
