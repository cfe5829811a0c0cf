// What a merge moves: a key's bits, and perhaps a 32-bit tag.
#pragma once

#include <cstdint>
#include <type_traits>

namespace gpuops::sort {

template <typename W>
struct TaggedItem;

template <>
struct TaggedItem<uint32_t> {
  using Word = uint32_t;
  uint64_t both;

  __device__ static TaggedItem of(uint32_t key, uint32_t tag) {
    return {uint64_t{key} << 32 | tag};
  }
  __device__ uint32_t key() const { return both >> 32; }
  __device__ uint32_t tag() const { return both; }
};

// Three words, since aligning the key would waste a quarter of the shared memory.
template <>
struct TaggedItem<uint64_t> {
  using Word = uint64_t;
  uint32_t words[3];

  __device__ static TaggedItem of(uint64_t key, uint32_t tag) {
    return {{tag, static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)}};
  }
  __device__ uint64_t key() const { return uint64_t{words[2]} << 32 | words[1]; }
  __device__ uint32_t tag() const { return words[0]; }
};

template <typename W>
struct BareItem {
  using Word = W;
  W bits;

  __device__ static BareItem of(W key, uint32_t /*tag*/) { return {key}; }
  __device__ W key() const { return bits; }
  __device__ uint32_t tag() const { return 0; }
};

template <typename Item>
constexpr bool kIsBare = std::is_same_v<Item, BareItem<typename Item::Word>>;

}  // namespace gpuops::sort
