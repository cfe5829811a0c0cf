// Translates tensors into the terms that the kernels use.
#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/common/dtype.h"
#include "kernels/common/rows.h"

namespace gpuops {

inline Dtype dtype_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return Dtype::kFloat16;
    case at::kBFloat16:
      return Dtype::kBFloat16;
    case at::kFloat:
      return Dtype::kFloat32;
    case at::kDouble:
      return Dtype::kFloat64;
    case at::kBool:
    case at::kByte:
      return Dtype::kUInt8;
    case at::kChar:
      return Dtype::kInt8;
    case at::kShort:
      return Dtype::kInt16;
    case at::kInt:
      return Dtype::kInt32;
    case at::kLong:
      return Dtype::kInt64;
    default:
      TORCH_INTERNAL_ASSERT(false, "the operator's checks let ", tensor.scalar_type(), " through");
  }
}

// A tensor and the layout of its first `rank` dims. It holds a contiguous copy only if those dims
// are too many for a StridedLayout even when collapsed.
struct Walkable {
  Walkable(const at::Tensor& original, int64_t rank) : tensor(original) {
    const auto collapse = [&] {
      return StridedLayout::collapse(tensor.sizes().slice(0, rank),
                                     tensor.strides().slice(0, rank));
    };
    std::optional<StridedLayout> collapsed = collapse();
    if (!collapsed) {
      tensor = original.contiguous();
      collapsed = collapse();
    }
    layout = collapsed.value_or(layout);  // only an empty tensor can still have none
  }

  at::Tensor tensor;
  StridedLayout layout;
};

// Plans take a null address for an absent tensor, so a meta tensor gets a made-up one.
inline void* address_to_read(const at::Tensor& tensor) {
  constexpr uintptr_t kMetaBase = 1 << 20;
  if (!tensor.is_meta()) return const_cast<void*>(tensor.const_data_ptr());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(kMetaBase + tensor.storage_offset() * tensor.element_size());
}

// This moves a copy-on-write tensor, so take it before any address to read.
inline void* address_to_write(const at::Tensor& tensor) {
  return tensor.is_meta() ? address_to_read(tensor) : tensor.mutable_data_ptr();
}

inline IndexView index_view(const Walkable& indices) {
  return {address_to_read(indices.tensor), dtype_of(indices.tensor), indices.layout};
}

inline RowsView rows_view(const Walkable& values) {
  const at::Tensor& tensor = values.tensor;
  return {address_to_read(tensor), dtype_of(tensor), values.layout, tensor.stride(-1)};
}

inline TableView table_to_read(const at::Tensor& table) {
  return {.data = address_to_read(table),
          .dtype = dtype_of(table),
          .num_rows = static_cast<uint32_t>(table.size(0)),
          .width = table.size(1),
          .row_stride = table.stride(0),
          .column_stride = table.stride(1)};
}

inline TableView table_to_write(const at::Tensor& table) {
  address_to_write(table);
  return table_to_read(table);
}

}  // namespace gpuops
