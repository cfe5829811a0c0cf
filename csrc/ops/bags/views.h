#pragma once

#include <utility>

#include "kernels/bags/problem.h"
#include "kernels/common/device_limits.h"
#include "ops/bags/call.h"
#include "ops/segments/job.h"

namespace gpuops::bags {

// A checked call in the kernels' terms.
class BagViews {
 public:
  BagViews(BagCall call, int64_t num_rows)
      : call_(evenly_spaced(std::move(call))),
        ids_(segments::ids_of({call_.indices, call_.indices.dim()}, num_rows, call_.padding_idx,
                              std::nullopt)),
        bags_{.mode = mode_of(call_),
              .count = static_cast<uint32_t>(call_.count().expect_int()),
              .has_last_offset = call_.has_last_offset()} {
    if (call_.offsets) {
      bags_.offsets = index_view({*call_.offsets, 1});
    } else {
      bags_.length = static_cast<uint32_t>(call_.indices.size(1));
    }
    if (const OptionalTensor& weights = call_.per_sample_weights) {
      bags_.weights = address_to_read(*weights);
      bags_.has_float32_weights = weights->scalar_type() == at::kFloat;
      bags_.weights_layout = Walkable(*weights, weights->dim()).layout;
    }
    if (OptionalTensor& positions = call_.max_positions) {
      const auto address = reinterpret_cast<uintptr_t>(address_to_read(*positions));
      if (!positions->is_contiguous() || address % kMaxVectorBytes != 0) {
        positions = positions->clone(at::MemoryFormat::Contiguous);
      }
      bags_.max_positions = static_cast<const int32_t*>(address_to_read(*positions));
    }
  }

  [[nodiscard]] const Ids& ids() const { return ids_; }
  [[nodiscard]] const Bags& bags() const { return bags_; }

 private:
  // The forward steps through the ids and their weights by one stride.
  static BagCall evenly_spaced(BagCall call) {
    const auto even = [](const at::Tensor& list) {
      return Walkable(list, list.dim()).layout.rank == 1 ? list : list.contiguous();
    };
    call.indices = even(call.indices);
    if (call.per_sample_weights) call.per_sample_weights = even(*call.per_sample_weights);
    return call;
  }

  static BagMode mode_of(const BagCall& call) {
    if (call.is_max()) return BagMode::kMax;
    return call.mode == "sum" ? BagMode::kSum : BagMode::kMean;
  }

  BagCall call_;  // keeps the viewed tensors alive
  Ids ids_;
  Bags bags_;
};

}  // namespace gpuops::bags
