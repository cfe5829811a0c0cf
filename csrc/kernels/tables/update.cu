// Sorts a step's keys once. The engine then sums each row's gradient and hands it to the Updater.

#include "kernels/common/upload.cuh"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/row_source.cuh"
#include "kernels/segments/runs.cuh"
#include "kernels/tables/launch.h"
#include "kernels/tables/updater.cuh"

namespace gpuops::tables {
namespace {

// Each entry brings its share of a row of gradients, which is read where it lies. Lanes beyond a
// narrow table's width read what follows the row, and the Updater ignores that.
template <typename T, int kVector>
struct Shares {
  using Element = T;
  using Acc = Accumulator<T>;

  Gradients gradients;
  int first_column;

  struct alignas(16) Slot {
    int64_t place;
    uint32_t row;
    Acc share;
  };

  __device__ bool holds_partials() const { return false; }

  __device__ Slot slot_of(segments::Entry entry, int64_t /*index*/, uint32_t num_rows) const {
    if (entry.row == num_rows) return {.row = num_rows};
    const int64_t place = gradients.places[entry.position];
    segments::assert_in_table(0 <= place && place < gradients.size && place % kVector == 0);
    const auto* shares = static_cast<const Acc*>(gradients.shares);
    return {place + first_column, entry.row, shares ? shares[entry.position] : 1};
  }

  __device__ const T* values_of(const Slot& slot, int64_t column) const {
    return static_cast<const T*>(gradients.values) +
           min(slot.place + column, gradients.size - kVector);
  }

  __device__ void take(segments::Run<Sum<Acc>, kVector>& sum, const Slot& slot,
                       const Vector<T, kVector>& loaded, int64_t /*column*/) const {
#pragma unroll
    for (int k = 0; k < kVector; ++k)
      sum.values[k] = fma(slot.share, widen(loaded[k]), sum.values[k]);
    sum.count = 1;
  }
};

struct BeginStep {
  Options options;

  __device__ Table operator()(const Table& table) const {
    const double scale =
        options.lr_scale ? read_scalar(options.lr_scale, options.lr_scale_dtype) : 1;
    return begin_step(table, options, options.lr * scale);
  }
};

template <typename T, int kVector, States kStates>
void run_pass(const UpdatePlan& plan, const Step& step, const segments::Entry* entries,
              const Pass& pass, void* workspace, cudaStream_t stream) {
  using Acc = Accumulator<T>;
  const auto run = [&]<typename Source>(const segments::RunsArgs& args, const Source& source) {
    launch(segments::runs_kernel<Source, Sum<Acc>, Updater<T, kVector, kStates>>,
           segments::shape_of<Source>(args.level), stream, args, source, pass);
  };
  const segments::Levels levels{
      [&](const segments::RunsArgs& args) {
        if (step.gradients.dtype == step.dtype) {
          run(args, Shares<T, kVector>{step.gradients, pass.first_column});
        } else {
          run(args, Shares<Acc, kVector>{step.gradients, pass.first_column});
        }
      },
      [&](const segments::RunsArgs& args, const segments::Partials& earlier, cudaStream_t) {
        run(args, segments::Rows<Acc>{rows_of_partials(earlier, args.table), earlier.counts});
      }};
  const TableView stack{nullptr, step.gradients.dtype, step.gradients.keys.num_rows, plan.window};
  launch_levels(plan.sums, entries, stack, {}, levels, workspace, stream);
}

}  // namespace

void launch_update(const UpdatePlan& plan, const Step& step, void* workspace, cudaStream_t stream) {
  Table* tables = buffer_at<Table>(workspace, plan.tables_offset);
  upload(step.tables, tables, stream, BeginStep{step.options});
  const segments::Entry* entries =
      sort_ids(plan.sums.grouping, plan.sums.sort, step.gradients.keys, workspace, stream);
  if (!entries) return;

  const auto run_windows = [&](bool adds_to_rows, bool moves_weights) {
    Pass pass{tables,
              static_cast<int>(step.tables.size()),
              step.options,
              static_cast<float>(step.options.eps),
              0,
              adds_to_rows,
              moves_weights};
    for (int64_t window = 0; window < plan.windows; ++window, pass.first_column += plan.window) {
      dispatch_floating(step.dtype, [&]<typename T>() {
        constexpr int kWidest = sizeof(T) < sizeof(double) ? kUpdateVector : 1;
        const auto run = [&]<States kStates>() {
          (plan.vector == 1
               ? run_pass<T, 1, kStates>
               : run_pass<T, kWidest, kStates>)(plan, step, entries, pass, workspace, stream);
        };
        if (has_states_per_element(step.options.rule)) {
          run.template operator()<States::kPerElement>();
        } else {
          run.template operator()<States::kNoneOrPerRow>();
        }
      });
    }
  };
  if (step.options.rule == Rule::kRowwiseAdagrad && plan.windows > 1) {
    run_windows(true, false);
    run_windows(false, true);
  } else {
    run_windows(true, step.options.rule != Rule::kRowSquares);
  }
}

}  // namespace gpuops::tables
