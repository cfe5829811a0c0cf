// One thread's view of a feature: its ids, their weights, and the thread's columns of their rows.
#pragma once

#include "kernels/bags/read_bags.cuh"
#include "kernels/common/gathered.cuh"
#include "kernels/segments/read_ids.cuh"

namespace gpuops::bags {

// Every lane of a team reads the ids for itself. They come from L1, and that costs fewer
// instructions than sharing them would.
template <typename T>
class BagReader {
 public:
  using Acc = Accumulator<T>;

  __device__ BagReader(const FeatureBags& input, const TableView& table, uint32_t feature,
                       int64_t column)
      : input_(input),
        feature_(feature),
        columns_(opaque(static_cast<const T*>(table.data) + column * table.column_stride)),
        row_bytes_(opaque(table.row_stride * sizeof(T))),
        num_rows_(table.num_rows) {}

  __device__ const T* columns_of(uint32_t row) const { return stepped(columns_, row, row_bytes_); }

  __device__ uint32_t id_at(uint32_t position) const {
    uint32_t rows[1];
    read_ids(position, 1, rows);
    return rows[0];
  }

  // Those from `count` on are 0.
  template <int kCount>
  __device__ void read_ids(uint32_t first, uint32_t count, uint32_t (&rows)[kCount]) const {
    const auto read_as = [&](const auto* data) {
      const int64_t stride = input_.ids.values.layout.dims[0].stride;
      const auto* ids = opaque(data + feature_ * input_.ids_stride + first * stride);
      std::remove_cvref_t<decltype(*ids)> loaded[kCount];
      if (stride == 1) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) loaded[i] = i < count ? __ldg(ids + i) : 0;
      } else {
#pragma unroll
        for (int i = 0; i < kCount; ++i) loaded[i] = i < count ? __ldg(ids + i * stride) : 0;
      }
      bool all_in_table = true;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        all_in_table &= static_cast<uint64_t>(int64_t{loaded[i]}) < num_rows_;
        rows[i] = loaded[i];
      }
      segments::assert_in_table(all_in_table);
    };
    if (input_.ids.values.dtype == Dtype::kInt64) {
      read_as(static_cast<const int64_t*>(input_.ids.values.data));
    } else {
      read_as(static_cast<const int32_t*>(input_.ids.values.data));
    }
  }

  template <int kCount>
  __device__ void read_weights(uint32_t first, uint32_t count, Acc (&weights)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) weights[i] = 1;
    const Bags& bags = input_.bags;
    if (!bags.weights) return;
    const auto read_as = [&](const auto* data) {
      const int64_t stride = bags.weights_layout.dims[0].stride;
      data = opaque(data + feature_ * input_.weights_stride + first * stride);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (i < count) weights[i] = widen(__ldg(data + i * stride));
      }
    };
    if (sizeof(T) == 2 && bags.has_float32_weights) {
      read_as(static_cast<const float*>(bags.weights));
    } else {
      read_as(static_cast<const T*>(bags.weights));
    }
  }

  __device__ bool is_padding(uint32_t row) const {
    return row == static_cast<uint32_t>(input_.ids.padding_idx);
  }

 private:
  const FeatureBags& input_;
  uint32_t feature_;
  const T* columns_;
  uint64_t row_bytes_;
  uint32_t num_rows_;
};

}  // namespace gpuops::bags
