// Reductions of terms that are computed as they are read. Like the tiles, they follow the
// reduction engine's one tree, so the choice of kernel never shows in a result's bits.
#pragma once

#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/layouts.cuh"
#include "kernels/broadcast/plan.h"
#include "kernels/broadcast/quads.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/sink.cuh"
#include "kernels/common/tree.cuh"
#include "kernels/reduce/element_map.cuh"

namespace gpuops::broadcast {

// `fetch(source)` starts the loads of one operand.
template <typename T, typename Fetch>
__device__ __forceinline__ void read_terms(const Streams& streams, bool has_part,
                                           const Fetch& fetch, T (&terms)[kValuesInFlight]) {
  const auto convert = [&](const Source& source, const auto& fetched, auto& values) {
    fetched.convert(source.operand, access_for(source.access, has_part), values);
  };
  const auto lhs = fetch(streams.lhs);
  const auto rhs = fetch(streams.rhs);
  T others[kValuesInFlight];
  convert(streams.lhs, lhs, terms);
  convert(streams.rhs, rhs, others);
  apply_to(terms, others, streams.op);
  if (!streams.weight.operand.data) return;
  convert(streams.weight, fetch(streams.weight), others);
#pragma unroll
  for (int i = 0; i < kValuesInFlight; ++i) terms[i] = multiply(others[i], terms[i]);
}

// A group of lanes owns a chunk of one output's terms. In each step a lane takes adjacent ones.
template <typename R, typename Known>
__global__ void __launch_bounds__(kBlockThreads, sizeof(typename R::Value) == 4 ? 3 : 2)
    rows_kernel(const __grid_constant__ Streams streams, const __grid_constant__ Sink sink,
                const reduce::ElementMap map) {
  const int lane = threadIdx.x & (streams.lanes - 1);
  int64_t output =
      (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> (__ffs(streams.lanes) - 1);
  const int64_t split = take_coordinate(output, streams.splits);
  const bool is_present = output < streams.outputs;
  const int64_t begin = split * streams.chunk;
  const int length = min(streams.length - begin, streams.chunk);
  const int steps = (length + kWarpSize * kRowRun - 1) / (kWarpSize * kRowRun);
  const int64_t lhs_row = offset_of<uint64_t>(streams.lhs.kept, output);
  const int64_t rhs_row = offset_of<uint64_t>(streams.rhs.kept, output);
  wait_for_previous_kernel();

  const auto reduce_batch = [&](int start) {
    const int left = min(length - start, kValuesInFlight);
    const bool has_part = left % (2 * kQuad) != 0;
    const auto fetch = [&](const Source& source) {
      int64_t row = &source == &streams.lhs ? lhs_row : rhs_row;
      if (&source == &streams.weight) row = offset_of<uint64_t>(source.kept, output);
      Fetched<typename R::Value, kQuadsInFlight, Known> fetched;
      const bool is_one_run = source.reduced.rank == 1 && source.access >= Access::kQuads;
      if (!std::is_void_v<Known> && is_one_run && left == kValuesInFlight) {
        fetched.template fetch</*kMayPair=*/true>(
            source.operand, source.access,
            [first = row + begin + start](int quad) { return SpacedQuad{first + quad * kQuad}; },
            [](int) { return kQuad; });
      } else {
        fetched.template fetch</*kMayPair=*/true>(
            source.operand, access_for(source.access, has_part),
            [&](int quad) {
              return MappedQuad<uint64_t>{source.reduced, uint64_t(begin + start + quad * kQuad),
                                          row};
            },
            [&](int quad) { return left - quad * kQuad; });
      }
      return fetched;
    };
    typename R::Value terms[kValuesInFlight];
    read_terms(streams, has_part, fetch, terms);
    return reduce_values<typename R::Leaf>(terms, map, start, left);
  };
  const auto stack = stack_of_warp<typename R::State, kBlockThreads>();
  const auto state = reduce_in_turn<R>(steps, stack, [&](int step) {
    const int start = (step * streams.lanes + lane) * kRowRun;
    const int batches = is_present ? (length - start + kValuesInFlight - 1) / kValuesInFlight : 0;
    const auto leaf = rolled_subtree<typename R::Leaf, kRowRun / kValuesInFlight>(
        batches, [&](int batch) { return reduce_batch(start + batch * kValuesInFlight); });
    return reduce_lanes<R>(R::from_leaf(leaf, begin), streams.lanes);
  });
  if (is_present && lane == 0) {
    sink.write_at<R, 1>({state}, {offset_of<uint64_t>(streams.out, output)}, 1, 1, split);
  }
}

// A thread owns a quad of outputs and a chunk of their terms, which it reads four rows at a time.
template <typename R, typename Known>
__global__ void __launch_bounds__(kBlockThreads, 2)
    columns_kernel(const __grid_constant__ Streams streams, const __grid_constant__ Sink sink,
                   const reduce::ElementMap map) {
  using Four = Abreast<R, kQuad>;
  using Leaf = typename Four::Leaf;
  int64_t split = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const int64_t first = take_coordinate(split, ceil_div(streams.outputs, kQuad)) * kQuad;
  const int outputs = min(streams.outputs - first, int64_t{kQuad});
  const int64_t begin = split * streams.chunk;
  const int length = min(streams.length - begin, streams.chunk);
  wait_for_previous_kernel();
  if (split >= streams.splits) return;

  const auto reduce_rows = [&](int start) {
    const auto fetch = [&](const Source& source) {
      const Access access = access_for(source.access, outputs < kQuad);
      int64_t columns[kQuad] = {offset_of<uint64_t>(source.kept, first)};
      int64_t rows[kQuadsInFlight];
      if (access == Access::kGather) {
#pragma unroll
        for (int i = 1; i < kQuad; ++i) columns[i] = offset_of<uint64_t>(source.kept, first + i);
      }
#pragma unroll
      for (int i = 0; i < kQuadsInFlight; ++i)
        rows[i] = offset_of<uint64_t>(source.reduced, begin + start + i);
      Fetched<typename R::Value, kQuadsInFlight, Known> fetched;
      fetched.fetch(
          source.operand, access, [&](int row) { return ListedQuad{columns, rows[row]}; },
          [&](int row) { return start + row < length ? outputs : 0; });
      return fetched;
    };
    typename R::Value terms[kValuesInFlight];
    read_terms(streams, outputs < kQuad, fetch, terms);
    map.apply(terms);
    return subtree<Leaf, kQuadsInFlight>(length - start, [&](int row) {
      return Leaf::each([&](int i) { return R::Leaf::lift(terms[row * kQuad + i], start + row); });
    });
  };
  typename Four::State levels[R::kIsAssociative ? 1 : kStackLevels];
  const int runs = (length + kColumnRun - 1) / kColumnRun;
  const auto states = reduce_in_turn<Four>(runs, {levels, 1}, [&](int run) {
    const int start = run * kColumnRun;
    return Four::from_leaf(
        rolled_subtree<Leaf, kColumnRun / kQuadsInFlight>(
            (length - start + kQuadsInFlight - 1) / kQuadsInFlight,
            [&](int batch) { return reduce_rows(start + batch * kQuadsInFlight); }),
        begin);
  });

  int64_t offsets[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i) offsets[i] = offset_of<uint64_t>(streams.out, first + i);
  sink.write_at<R>(states.of, offsets, 1, outputs, split);
}

}  // namespace gpuops::broadcast
