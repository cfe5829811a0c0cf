// ATen computes the terms one widened block at a time, so neither the broadcast shape nor a rounded
// partial result is stored.

#include <ATen/ops/cat.h>

#include "ops/broadcast/backend.h"
#include "ops/broadcast/terms.h"

namespace gpuops::broadcast {
namespace {

constexpr int64_t kBlockElements = 1 << 18;  // in float32, a block stays in L2

Terms terms_in(const Block& block, const Call& call, const Inputs& inputs) {
  return {call.op, transformed(block.of(inputs), [&](const at::Tensor& input) {
            return input.to(call.arithmetic());
          })};
}

// A reduced `value` may have more leading dims of size 1 than `out`.
void write(const at::Tensor& out, at::Tensor value, bool adds_to_out = false) {
  while (value.dim() > out.dim()) value = value.squeeze(0);
  if (adds_to_out) {
    out.add_(value);
  } else {
    out.copy_(value);
  }
}

at::Tensor find_indices(const Call& call, const Inputs& inputs, const Blocks& blocks,
                        const Block& slab) {
  using Picks = std::tuple<at::Tensor, at::Tensor>;  // values and indices
  const auto pick = [&](const at::Tensor& values, int64_t dim) -> Picks {
    return call.reducer == Reducer::kArgMax ? values.max(dim, /*keepdim=*/true)
                                            : values.min(dim, /*keepdim=*/true);
  };
  const auto leaf = [&](const Block& block) -> Picks {
    const at::Tensor terms = terms_in(block, call, inputs).values();
    if (call.axes.none()) return pick(terms, 0);  // a 0-d shape
    const int64_t dim = listed(call.axes).front();
    const auto [values, indices] = pick(terms, dim);
    return {values, indices + block.start(dim)};
  };
  const auto join = [&](const Picks& a, const Picks& b, int64_t dim) -> Picks {
    const auto [values, sides] = pick(at::cat({std::get<0>(a), std::get<0>(b)}, dim), dim);
    return {values, at::where(sides == 0, std::get<1>(a), std::get<1>(b))};
  };
  return std::get<1>(blocks.fold(slab, call.axes, leaf, join));
}

struct CpuBackend {
  static void map(const Call& call, const Inputs& inputs, const at::Tensor& out, bool adds_to_out) {
    Blocks(call.shape, kBlockElements).for_each_slab(DimSet(), [&](const Block& block) {
      write(block.of(out), terms_in(block, call, inputs).values(), adds_to_out);
    });
  }

  static void reduce(const Call& call, const Inputs& inputs, const ReduceOutputs& outputs) {
    const Blocks blocks(call.shape, kBlockElements);
    const auto terms = [&](const Block& block) { return terms_in(block, call, inputs).values(); };
    const bool is_mean = call.reducer == Reducer::kMean;
    const bool wants_totals = outputs.total_shares.defined();
    const Reducer of_values = is_mean ? Reducer::kSum : *call.reducer;
    const Reducer reducer = wants_totals ? call.extreme() : of_values;
    blocks.for_each_slab(call.axes, [&](const Block& slab) {
      const at::Tensor out = slab.of(outputs.out);
      if (call.gives_indices()) return write(out, find_indices(call, inputs, blocks, slab));
      const at::Tensor result = blocks.reduce_slab(slab, call.axes, reducer, terms);
      write(out, is_mean ? result / call.terms_per_result().expect_int() : result,
            outputs.adds_to_out);
      if (!wants_totals) return;
      const auto shares = [&](const Block& block) {
        return terms_in(block, call, inputs).shares(call.share(), result);
      };
      write(slab.of(outputs.total_shares),
            blocks.reduce_slab(slab, call.axes, Reducer::kSum, shares));
    });
  }

  static void gradients(const Call& call, const Inputs& inputs, const Spread& spread,
                        const Inputs& gradients) {
    const Blocks blocks(call.shape, kBlockElements);
    const auto [share, scale] = spread.backward;
    for (const Slot slot : kInputs) {
      if (!gradients[slot].defined()) continue;
      const auto parts = [&](const Block& block) {
        const Terms terms = terms_in(block, call, inputs);
        const at::Tensor grad = block.of(spread.grad).to(call.arithmetic());
        if (share == Share::kWhole)
          return terms.times_slope(slot, scale == 1 ? grad : grad * scale);
        const at::Tensor of_terms = grad * terms.shares(share, block.of(spread.result));
        return at::where(of_terms == 0, 0, terms.times_slope(slot, of_terms));
      };
      const DimSet axes = repeated_axes(gradients[slot].sym_sizes(), call.shape);
      blocks.for_each_slab(axes, [&](const Block& slab) {
        write(slab.of(gradients[slot]), blocks.reduce_slab(slab, axes, Reducer::kSum, parts));
      });
    }
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::broadcast
