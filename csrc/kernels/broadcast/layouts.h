// How kernels get from an index to the operands' elements.
#pragma once

#include <cstdint>

#include "kernels/broadcast/problem.h"

namespace gpuops::broadcast {

// Kernel arguments have room for this many dims, after merging.
inline constexpr int kMaxDims = 12;

// How a thread reads a quad: four elements with adjacent indices.
enum class Access : uint8_t {
  kGather,  // one by one
  kSplat,   // they are one element
  kQuads,   // in one load
  kOctets,  // as kQuads, and two adjacent quads of a 16-bit type are one load too
};

// From a row-major index to one operand's offset. Unlike StridedLayout it is cheap enough for every
// element, since it divides by multiplying.
struct IndexMap {
  struct Extent {
    int64_t size;
    int64_t stride;
    uint64_t reciprocal;  // ceil(2^(63 + ceil(log2(size))) / size)
  };

  int rank = 1;
  Extent dims[kMaxDims] = {{1, 0, 0}};  // innermost first
};

// From a row-major index to every operand's offset, for a thread that asks once.
struct JointLayout {
  struct Extent {
    int64_t size;
    int64_t strides[kSlots];
  };

  int rank = 1;
  Extent dims[kMaxDims] = {{1, {}}};  // innermost first
};

}  // namespace gpuops::broadcast
