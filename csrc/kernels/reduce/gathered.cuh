// For elements that do not lie in runs: stepped, gapped or permuted. A block loads a few *lines* in
// an order that suits the memory, and reduces them from shared memory in the order of the tree. A
// line is an aligned power-of-two range of one output's elements, and so a subtree.
#pragma once

#include "kernels/common/vector.cuh"
#include "kernels/reduce/stage.cuh"

namespace gpuops::reduce {

struct Line {
  int64_t output;
  uint32_t first;  // its first element's index among those of the output
  uint32_t count;  // 0 if there is no such line
  uint32_t rotation;
};

// Across rows, a block has one of the lines that begin in each of some adjacent rows. Each is
// loaded from another place on, so that all of them are at the same column at the same time.
__device__ inline Line line_of(const Shape& shape, const GatherPlan& plan, uint32_t number) {
  const auto length = static_cast<uint32_t>(shape.length);
  if (plan.row_tiles == 0) {
    const int64_t line = int64_t{blockIdx.x} * plan.lines + number;
    const int64_t split = divide(line, shape.outputs);
    const int64_t first = split * plan.line_length;
    if (first >= length) return {};
    return {line - split * shape.outputs, static_cast<uint32_t>(first),
            min(length - static_cast<uint32_t>(first), plan.line_length)};
  }
  const uint32_t within = blockIdx.x / plan.row_tiles;
  const int64_t row_start =
      int64_t{blockIdx.x % plan.row_tiles * plan.lines + number} * plan.row_length;
  const int64_t first = ((row_start + plan.line_length - 1) & -int64_t{plan.line_length}) +
                        within % plan.lines_per_row * plan.line_length;
  if (first >= min(row_start + plan.row_length, shape.length)) return {};
  return {within / plan.lines_per_row, static_cast<uint32_t>(first),
          min(length - static_cast<uint32_t>(first), plan.line_length),
          static_cast<uint32_t>(row_start)};
}

// Calls body<In>() with the type of the input, given that its accumulator is Value.
template <typename Value, typename Body>
__device__ __forceinline__ void dispatch_input(Dtype dtype, const Body& body) {
  if constexpr (std::is_same_v<Value, float>) {
    if (dtype == Dtype::kBFloat16) return body.template operator()<__nv_bfloat16>();
    if (dtype == Dtype::kFloat16) return body.template operator()<__half>();
  } else if constexpr (std::is_integral_v<Value>) {
    if (size_of(dtype) == 1) return body.template operator()<uint8_t>();
    if (dtype == Dtype::kInt16) return body.template operator()<int16_t>();
    if (dtype == Dtype::kInt32) return body.template operator()<int32_t>();
  }
  body.template operator()<Value>();
}

// Loads a line into `staged`. There each piece has a gap after it, which puts the threads that
// reduce them on different banks.
template <typename Value, int kPiece>
__device__ __forceinline__ void load_line(const void* in, const GatherPlan& plan, const Line& line,
                                          uint32_t member, Value* staged) {
  const uint32_t team = plan.line_length / kPiece;
#pragma unroll 1
  for (uint32_t turn = member; turn < plan.line_length; turn += kGatheredLoads * team) {
    uint32_t indices[kGatheredLoads];
    uint32_t offsets[kGatheredLoads];
#pragma unroll
    for (int i = 0; i < kGatheredLoads; ++i) {
      const uint32_t step = turn + i * team;
      const uint32_t place =
          ((step * plan.hop + line.rotation) & (plan.line_length - 1)) + (step >> plan.lap_bits);
      indices[i] = line.first + min(place, line.count - 1);
      offsets[i] = indices[i] * plan.stride;
    }
#pragma unroll 1
    for (int dim = 0; dim < plan.carry_count; ++dim) {
      const GatherPlan::Carry carry = plan.carries[dim];
#pragma unroll
      for (int i = 0; i < kGatheredLoads; ++i) {
        offsets[i] += (__umulhi(indices[i], carry.reciprocal) >> carry.shift) * carry.gain;
      }
    }
    dispatch_input<Value>(plan.dtype, [&]<typename In>() {
      Packed<In, 1> loaded[kGatheredLoads];
#pragma unroll
      for (int i = 0; i < kGatheredLoads; ++i)
        loaded[i].load(static_cast<const In*>(in) + offsets[i]);
#pragma unroll
      for (int i = 0; i < kGatheredLoads; ++i) {
        const uint32_t place = indices[i] - line.first;
        staged[place + place / kPiece] = widen(loaded[i].unpack()[0]);
      }
    });
  }
}

template <typename R, typename Map>
__global__ void __launch_bounds__(kBlockThreads, kGatheredBlocksPerSm)
    gathered_kernel(const __grid_constant__ Stage<Map> stage,
                    const __grid_constant__ GatherPlan plan) {
  using Value = typename R::Value;
  constexpr int kPiece = kPieceBytes / sizeof(Value);
  constexpr int kGroup = 8;
  __shared__ Value staged[kBlockThreads * (kPiece + 2)];
  const uint32_t team = plan.line_length / kPiece;
  const uint32_t own = threadIdx.x / team;
  const uint32_t member = threadIdx.x % team;

  const bool is_across = plan.row_tiles > 0;
  const uint32_t loaded = is_across ? threadIdx.x % plan.lines : own;
  const Line to_load = line_of(stage.shape, plan, loaded);
  const char* in = static_cast<const char*>(stage.in) +
                   stage.shape.kept.offset_of(to_load.output) * size_of(plan.dtype);
  const Line line = is_across ? line_of(stage.shape, plan, own) : to_load;
  stage.begin();
  if (to_load.count > 0) {
    load_line<Value, kPiece>(in, plan, to_load, is_across ? threadIdx.x / plan.lines : member,
                             staged + loaded * plan.pitch);
  }
  __syncthreads();

  const Value* piece = staged + own * plan.pitch + member * (kPiece + 1);
  const int count = static_cast<int>(line.count - member * kPiece);
  auto state = R::identity();
  if (count > 0) {
    const auto group_at = [&](int group) {
      Value values[kGroup];
#pragma unroll
      for (int i = 0; i < kGroup; ++i) values[i] = piece[group * kGroup + i];
      return reduce_values<typename R::Leaf>(values, stage.map, group * kGroup,
                                             count - group * kGroup);
    };
    state = R::from_leaf(
        subtree<typename R::Leaf, kPiece / kGroup>((count + kGroup - 1) / kGroup, group_at),
        line.first + member * kPiece);
  }
  state = reduce_warps<R>(reduce_lanes<R>(state, team), team / kWarpSize);
  if (member == 0 && line.count > 0) {
    stage.sink.template write_one<R>(state, line.output, line.first / plan.line_length);
  }
}

}  // namespace gpuops::reduce
