// Reads and writes a few quads of an operand whose dtype and access are known only at run time.
//
// The caller says where they are. place(quad) has the offset of the quad's first() element, and
// those of all(). count(quad) is how many of them exist. Only kGather takes a quad that is neither
// whole nor absent.
//
// A kernel whose operands all have one dtype gives it as `Known`. That spares it the branches,
// which would cost a 16-bit kernel more time than its memory traffic.
#pragma once

#include <optional>

#include "kernels/broadcast/layouts.h"
#include "kernels/broadcast/tuning.h"
#include "kernels/common/widen_packed.cuh"

namespace gpuops::broadcast {

// The place of a quad whose elements are evenly spaced.
struct SpacedQuad {
  int64_t start;
  int64_t step = 1;

  __device__ int64_t first() const { return start; }
  __device__ Vector<int64_t, kQuad> all() const {
    return {start, start + step, start + 2 * step, start + 3 * step};
  }
};

// The place of a quad whose offsets are listed, and count from `start`.
struct ListedQuad {
  const int64_t (&offsets)[kQuad];
  int64_t start = 0;

  __device__ int64_t first() const { return start + offsets[0]; }
  __device__ Vector<int64_t, kQuad> all() const {
    return {first(), start + offsets[1], start + offsets[2], start + offsets[3]};
  }
};

// Calls body<Element>() with the operand's type.
template <typename T, typename Known = void, typename Body>
__device__ __forceinline__ void dispatch_element(Dtype dtype, const Body& body) {
  if constexpr (!std::is_void_v<Known>) {
    body.template operator()<Known>();
  } else {
    if constexpr (std::is_same_v<T, float>) {
      if (dtype == Dtype::kBFloat16) return body.template operator()<__nv_bfloat16>();
      if (dtype == Dtype::kFloat16) return body.template operator()<__half>();
    } else if constexpr (std::is_integral_v<T>) {
      if (dtype == Dtype::kInt32) return body.template operator()<int32_t>();
    }
    body.template operator()<T>();
  }
}

// Calls body<Known>() for a plan's common dtype, which is float32 or narrower if it has one.
template <typename Body>
void dispatch_known(std::optional<Dtype> dtype, const Body& body) {
  if (!dtype) return body.template operator()<void>();
  if (dtype == Dtype::kBFloat16) return body.template operator()<__nv_bfloat16>();
  if (dtype == Dtype::kFloat16) return body.template operator()<__half>();
  body.template operator()<float>();
}

template <typename T, typename Known>
__device__ int element_bytes(Dtype dtype) {
  int bytes;
  dispatch_element<T, Known>(dtype, [&]<typename Element>() { bytes = sizeof(Element); });
  return bytes;
}

// Quads as they were loaded. Converting them is a step of its own, which would wait for the loads,
// so that those of several operands can be in flight together.
template <typename T, int kQuads, typename Known = void>
class Fetched {
 public:
  static constexpr int kCount = kQuad * kQuads;

  // With kMayPair, quads 2n and 2n + 1 are adjacent, and both whole or both absent.
  template <bool kMayPair = false, typename Place, typename Count>
  __device__ __forceinline__ void fetch(const Operand& operand, Access access, const Place& place,
                                        const Count& count) {
    if (element_bytes<T, Known>(operand.dtype) < sizeof(T)) {
      load<kMayPair>(static_cast<const Short*>(operand.data), access, place, count);
    } else {
      load<false>(static_cast<const Bits*>(operand.data), access, place, count);
    }
  }

  __device__ __forceinline__ void convert(const Operand& operand, Access access,
                                          T (&values)[kCount]) const {
    dispatch_element<T, Known>(operand.dtype, [&]<typename Element>() {
      const auto at = [&](int i) {
        Element element;
        memcpy(&element, &bits_[i], sizeof(element));
        return widen(element);
      };
      if (access == Access::kSplat) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) values[i] = at(i / kQuad * kQuad);
      } else if (access == Access::kGather || sizeof(Element) == sizeof(T)) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) values[i] = at(i);
      } else {
#pragma unroll
        for (int quad = 0; quad < kQuads; ++quad) {
          Packed<Element, kQuad> packed;
          memcpy(packed.units, bits_ + packed_start(quad), sizeof(packed));
          widen(packed, values + quad * kQuad);
        }
      }
    });
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Short = std::conditional_t<sizeof(T) == 4, uint16_t, uint32_t>;

  // Two short quads share the registers of one, so that a single load can fill them.
  __device__ static constexpr int packed_start(int quad) { return quad / 2 * 8 + quad % 2 * 2; }

  template <int kSize, typename Element>
  __device__ __forceinline__ void load_vector(int start, const Element* address) {
    Packed<Element, kSize> packed;
    packed.load(address);
    memcpy(bits_ + start, packed.units, sizeof(packed));
  }

  template <bool kMayPair, typename Element, typename Place, typename Count>
  __device__ __forceinline__ void load(const Element* data, Access access, const Place& place,
                                       const Count& count) {
    __builtin_assume(__isGlobal(data));
    const auto for_each_quad = [&](int step, const auto& visit) {
#pragma unroll
      for (int quad = 0; quad < kQuads; quad += step) {
        if (count(quad) > 0) visit(quad);
      }
    };
    if (kMayPair && access == Access::kOctets) {
      if constexpr (kMayPair) {
        for_each_quad(
            2, [&](int quad) { load_vector<2 * kQuad>(quad * kQuad, data + place(quad).first()); });
      }
    } else if (access >= Access::kQuads) {
      for_each_quad(1, [&](int quad) {
        const int start = sizeof(Element) < sizeof(T) ? packed_start(quad) : quad * kQuad;
        load_vector<kQuad>(start, data + place(quad).first());
      });
    } else if (access == Access::kSplat) {
      for_each_quad(1, [&](int quad) { bits_[quad * kQuad] = data[place(quad).first()]; });
    } else {
#pragma unroll
      for (int quad = 0; quad < kQuads; ++quad) {
        const auto offsets = place(quad).all();
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          if (i < count(quad)) bits_[quad * kQuad + i] = data[offsets[i]];
        }
      }
    }
  }

  Bits bits_[kCount] = {};
};

template <typename T, int kCount, typename Place, typename Count>
__device__ __forceinline__ void write_quads(const Operand& operand, Access access,
                                            const Place& place, const Count& count,
                                            const T (&values)[kCount]) {
  dispatch_element<T>(operand.dtype, [&]<typename Element>() {
    auto* data = static_cast<Element*>(operand.data);
    __builtin_assume(__isGlobal(data));
#pragma unroll
    for (int quad = 0; quad < kCount / kQuad; ++quad) {
      Vector<Element, kQuad> elements;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) elements[i] = narrow<Element>(values[quad * kQuad + i]);
      if (access >= Access::kQuads) {
        if (count(quad) > 0) store(data + place(quad).first(), elements);
        continue;
      }
      const auto offsets = place(quad).all();
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (i < count(quad)) data[offsets[i]] = elements[i];
      }
    }
  });
}

template <typename T>
__device__ __forceinline__ void write_one(const Operand& operand, int64_t offset, T value) {
  dispatch_element<T>(operand.dtype, [&]<typename Element>() {
    static_cast<Element*>(operand.data)[offset] = narrow<Element>(value);
  });
}

// A vector load cannot take a part of a quad or an octet, as at the very end of an operand.
__device__ inline Access access_for(Access usual, bool has_part) {
  return has_part && usual != Access::kSplat ? Access::kGather : usual;
}

}  // namespace gpuops::broadcast
