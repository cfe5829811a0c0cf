// A thread owns a range of examples and takes them in order. As in the original, threads update the
// tables without locks, so two that meet at a row may lose one of their steps.

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/common/integer_math.h"
#include "ops/common/checks.h"
#include "ops/common/cpu_rows.h"
#include "ops/word2vec/backend.h"

namespace gpuops::word2vec {
namespace {

struct Range {
  int64_t begin;
  int64_t end;

  [[nodiscard]] int64_t size() const { return end - begin; }
};

Range range_of(const IdLists& lists, int64_t example) {
  return {lists.offsets[example], lists.offsets[example + 1]};
}

void check_offsets(const char* name, const char* ids_name, const IdLists& lists, int64_t examples) {
  int64_t previous = 0;
  for (int64_t i = 0; i <= examples; ++i) {
    const int64_t offset = lists.offsets[i];
    check_offset(Step::name, name, i, offset, previous, ids_name, lists.size);
    previous = offset;
  }
}

void check_ids(const char* name, const IdLists& lists, int64_t example, const char* table_name,
               const TableView& table) {
  const Range range = range_of(lists, example);
  for (int64_t i = range.begin; i < range.end; ++i) {
    const int64_t id = lists.ids[i];
    TORCH_CHECK_INDEX(0 <= id && id < table.num_rows, "gpuops::", Step::name, ": ", name, " has ",
                      id, " at position ", i, ", but must name a row of ", table_name, ", in [0, ",
                      table.num_rows, ")");
  }
}

void check_values(const Problem& args) {
  check_offsets("input_offsets", "inputs", args.inputs, args.examples);
  check_offsets("target_offsets", "targets", args.targets, args.examples);
  at::parallel_for(0, args.examples, kElementsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t example = begin; example < end; ++example) {
      if (range_of(args.inputs, example).size() == 0) continue;
      check_ids("inputs", args.inputs, example, "w_in", args.w_in);
      check_ids("targets", args.targets, example, "w_out", args.w_out);
    }
  });
}

float* row_of(const TableView& table, int64_t id) {
  return static_cast<float*>(table.data) + id * table.row_stride;
}

// Separate sums let the compiler vectorise without reordering any of them.
float dot_with_row(std::span<const float> values, const float* row, auto stride) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  size_t k = 0;
  for (; k + kLanes <= values.size(); k += kLanes) {
#pragma omp simd
    for (size_t lane = 0; lane < kLanes; ++lane) {
      sums[lane] += values[k + lane] * row[(k + lane) * stride];
    }
  }
  float sum = 0;
  for (; k < values.size(); ++k) sum += values[k] * row[k * stride];
  for (const float of_lane : sums) sum += of_lane;
  return sum;
}

void add_to_row(float* row, auto stride, std::span<const float> values, float factor) {
  for (size_t k = 0; k < values.size(); ++k) row[k * stride] += factor * values[k];
}

// A thread's state. `Stride` is that of the columns, and a constant where both tables have 1.
template <typename Stride>
class Trainer {
 public:
  Trainer(const Problem& args, Stride in_stride, Stride out_stride)
      : args_(args),
        in_stride_(in_stride),
        out_stride_(out_stride),
        hidden_(args.w_in.width),
        error_(args.w_in.width) {}

  // Returns the loss. An example without inputs is skipped.
  double train(int64_t example) {
    const Range inputs = range_of(args_.inputs, example);
    const Range targets = range_of(args_.targets, example);
    if (inputs.size() == 0) return 0;
    for (int64_t i = targets.begin; i < targets.end; ++i) {
      prefetch_row(target_row(i), hidden_.size());
    }
    std::ranges::fill(hidden_, 0.0F);
    std::ranges::fill(error_, 0.0F);
    const float share = 1 / static_cast<float>(inputs.size());
    for (int64_t i = inputs.begin; i < inputs.end; ++i) {
      add_row(std::span(hidden_), input_row(i), in_stride_, share);
    }
    double loss = 0;
    for (int64_t i = targets.begin; i < targets.end; ++i) {
      loss += train_target(target_row(i), args_.labels[i]);
    }
    for (int64_t i = inputs.begin; i < inputs.end; ++i) {
      add_to_row(input_row(i), in_stride_, error_, 1);
    }
    return loss;
  }

 private:
  [[nodiscard]] float* input_row(int64_t position) const {
    return row_of(args_.w_in, args_.inputs.ids[position]);
  }

  [[nodiscard]] float* target_row(int64_t position) const {
    return row_of(args_.w_out, args_.targets.ids[position]);
  }

  float train_target(float* row, float label) {
    const float score = dot_with_row(hidden_, row, out_stride_);
    const float decayed = std::exp(-std::abs(score));
    const float step = *args_.lr * (label - (score >= 0 ? 1 : decayed) / (1 + decayed));
    add_row(std::span(error_), row, out_stride_, step);
    if (args_.update_out) add_to_row(row, out_stride_, hidden_, step);
    return std::max(score, 0.0F) - label * score + std::log1p(decayed);
  }

  const Problem& args_;
  Stride in_stride_;
  Stride out_stride_;
  std::vector<float> hidden_;
  std::vector<float> error_;
};

double train_range(const Problem& args, int64_t begin, int64_t end) {
  double loss = 0;
  const auto run = [&](auto trainer) {
    for (int64_t example = begin; example < end; ++example) loss += trainer.train(example);
  };
  if (args.w_in.column_stride == 1 && args.w_out.column_stride == 1) {
    constexpr std::integral_constant<int64_t, 1> kPacked;
    with_wide_vectors([&] { run(Trainer(args, kPacked, kPacked)); });
  } else {
    run(Trainer(args, args.w_in.column_stride, args.w_out.column_stride));
  }
  return loss;
}

struct CpuBackend {
  static void train(const at::Tensor& /*w_in*/, const Problem& args) {
    check_values(args);
    const int64_t grain = ceil_div(kElementsPerThread, std::max<int64_t>(args.w_in.width, 1));
    const auto add_losses = [&](int64_t begin, int64_t end, double loss) {
      return loss + train_range(args, begin, end);
    };
    *args.loss += static_cast<float>(
        args.in_order ? train_range(args, 0, args.examples)
                      : at::parallel_reduce(0, args.examples, grain, 0.0, add_losses, std::plus()));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::word2vec
