// Forward mode and second derivatives, from differentiable operators and a block at a time.
//
// The Hessian of sum(grad * result) is symmetric, so the one product with it serves both as the
// backward of the gradients and as their tangent.
#pragma once

#include <ATen/ops/ones.h>

#include <limits>

#include "ops/broadcast/blocks.h"
#include "ops/broadcast/operators.h"
#include "ops/broadcast/terms.h"

namespace gpuops::broadcast {

// Results, their gradients and their tangents keep the reduced dims here. What comes out is
// unrounded, and undefined where it is zero.
class Derivative {
 public:
  // A plain broadcast's result is as large as its terms, so blocks would save nothing.
  Derivative(const Call& call, const Inputs& inputs)
      : call_(call),
        blocks_(call.shape, call.reducer ? kBlockElements : std::numeric_limits<int64_t>::max()),
        inputs_(transformed_by_slot(inputs,
                                    [&](Slot slot, const at::Tensor& input) {
                                      const at::ScalarType dtype = call.dtype_to_read(slot, input);
                                      const bool is_exact =
                                          widens_exactly(input.scalar_type(), dtype);
                                      return widened(is_exact ? input : input.to(dtype));
                                    })),
        extreme_(find_extreme()),
        total_share_(find_total_share()) {}

  // The result's tangent.
  [[nodiscard]] at::Tensor push_forward(const Inputs& tangents) const {
    const Inputs moves = widened(tangents);
    return per_share(sum(call_.axes, [&](const Block& block) {
      const Terms terms = terms_in(block);
      return times_share(terms, block, terms.change(block.of(moves)));
    }));
  }

  // How the wanted gradients change, for a fixed `grad`, as the operands move along `tangents`.
  [[nodiscard]] Inputs gradient_changes(const at::Tensor& grad, const Inputs& tangents,
                                        InputMask mask) const {
    Inputs changes;
    if (mask == InputMask{}) return changes;
    const Inputs moves = widened(tangents);
    const at::Tensor shared = per_share(widened(grad));
    const at::Tensor result_change =
        call_.share() == Share::kSoftmax ? push_forward(moves) : at::Tensor();
    for (const Slot slot : kInputs) {
      if (!mask[slot]) continue;
      const c10::SymIntArrayRef sizes = inputs_[slot].sym_sizes();
      const at::Tensor total = sum(repeated_axes(sizes, call_.shape), [&](const Block& block) {
        const Terms terms = terms_in(block);
        at::Tensor change = terms.slope_change(slot, block.of(moves));
        if (result_change.defined()) {  // a softmax moves too
          const at::Tensor lead = terms.change(block.of(moves)) - block.of(result_change);
          change = plus(change, terms.times_slope(slot, lead));
        }
        return times_share(terms, block, times(change, block.of(shared)));
      });
      if (total.defined()) changes[slot] = total.reshape_symint(sizes);
    }
    return changes;
  }

 private:
  static constexpr int64_t kBlockElements = 1 << 20;  // ten float32 temporaries take 40 MB

  // The product brings a 0-d CPU tensor to the device without a synchronisation.
  [[nodiscard]] at::Tensor widened(const at::Tensor& tensor) const {
    at::Tensor wide = tensor.to(call_.arithmetic());
    if (wide.device() == call_.device) return wide;
    return at::ones({}, call_.options(call_.arithmetic())) * wide;
  }

  [[nodiscard]] Inputs widened(const Inputs& tensors) const {
    return transformed(tensors, [&](const at::Tensor& tensor) { return widened(tensor); });
  }

  [[nodiscard]] Terms terms_in(const Block& block) const { return {call_.op, block.of(inputs_)}; }

  template <typename TermsOf>
  [[nodiscard]] at::Tensor sum(const DimSet& axes, const TermsOf& terms_of) const {
    return blocks_.reduce_whole(axes, Reducer::kSum, terms_of);
  }

  // A term that has no share passes nothing on, though its factor may be infinite.
  [[nodiscard]] at::Tensor times_share(const Terms& terms, const Block& block,
                                       const at::Tensor& factor) const {
    if (call_.share() == Share::kWhole || !factor.defined()) return factor;
    const at::Tensor shares = terms.shares(call_.share(), block.of(extreme_));
    return shares * at::where(shares == 0, 0, factor);
  }

  [[nodiscard]] at::Tensor per_share(const at::Tensor& total) const {
    if (!total.defined()) return total;
    if (call_.reducer == Reducer::kMean) return total / at::Scalar(call_.terms_per_result());
    return total_share_.defined() ? total / total_share_ : total;
  }

  // From the very terms that it will be compared with.
  [[nodiscard]] at::Tensor find_extreme() const {
    if (call_.share() == Share::kWhole) return {};
    if (TORCH_GUARD_OR_FALSE(call_.terms_per_result().sym_eq(0))) {
      return at::ones({}, call_.options(call_.arithmetic()));  // nothing is compared with it
    }
    return blocks_.reduce_whole(call_.axes, call_.extreme(), [&](const Block& block) {
      return terms_in(block).values().detach();
    });
  }

  [[nodiscard]] at::Tensor find_total_share() const {
    if (call_.share() == Share::kWhole) return {};
    return sum(call_.axes, [&](const Block& block) {
      return terms_in(block).shares(call_.share(), block.of(extreme_)).to(call_.arithmetic());
    });
  }

  Call call_;
  Blocks blocks_;
  Inputs inputs_;
  at::Tensor extreme_;
  at::Tensor total_share_;
};

}  // namespace gpuops::broadcast
