#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/common/dtype.h"
#include "kernels/common/host_device.h"

namespace gpuops {

// Turns the bits of a key of any dtype into a rank: an unsigned number whose order is the wanted
// one. Both zeros share a rank, as do all NaNs, above infinity. A key's bits lie at the bottom of a
// Word, and its rank at the top.
template <typename Word>
class KeyOrder {
 public:
  KeyOrder(Dtype dtype, bool descending)
      : shift_(8 * (sizeof(Word) - size_of(dtype))),
        nan_(is_floating(dtype) ? static_cast<Word>(infinity_of(dtype) + 1) << shift_ : 0),
        magnitude_mask_(is_floating(dtype) ? ~kSign : ~Word{0}),
        greatest_(is_floating(dtype) ? nan_ : ~Word{0}),
        negatives_end_(static_cast<Signed>(kSign + nan_)),
        flip_((dtype == Dtype::kUInt8 ? 0 : kSign) ^ (descending ? ~Word{0} << shift_ : 0)) {}

  // Without a branch on the dtype: the constants make an integer its own magnitude.
  [[nodiscard]] GPUOPS_HOST_DEVICE Word rank_of(Word bits) const {
    const Word value = bits << shift_;
    const Word magnitude = std::min(value & magnitude_mask_, greatest_);
    return (static_cast<Signed>(value) < negatives_end_ ? -magnitude : magnitude) ^ flip_;
  }

  [[nodiscard]] GPUOPS_HOST_DEVICE uint32_t sign_of(Word bits) const {
    return (bits << shift_) >= kSign;
  }

  // A rank and a sign give back any key but a NaN, for which they give some NaN.
  [[nodiscard]] GPUOPS_HOST_DEVICE Word bits_of(Word rank, uint32_t sign) const {
    Word value = rank ^ flip_;
    if (nan_) value = (value >= kSign ? -value : value) + sign * kSign;
    return value >> shift_;
  }

  // A rank alone gives back any key but a negative zero or a NaN.
  [[nodiscard]] GPUOPS_HOST_DEVICE Word bits_of(Word rank) const {
    return bits_of(rank, (rank ^ flip_) >= kSign);
  }

  [[nodiscard]] GPUOPS_HOST_DEVICE bool is_nan(Word rank) const {
    return nan_ && (rank ^ flip_) == nan_;
  }

  [[nodiscard]] GPUOPS_HOST_DEVICE int shift() const { return shift_; }

 private:
  using Signed = std::make_signed_t<Word>;
  static constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);

  static uint64_t infinity_of(Dtype dtype) {
    if (dtype == Dtype::kFloat16) return 0x7c00;
    if (dtype == Dtype::kBFloat16) return 0x7f80;
    return dtype == Dtype::kFloat32 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000;
  }

  int shift_;
  Word nan_;  // the magnitude just above infinity; 0 for integers
  Word magnitude_mask_;
  Word greatest_;
  Signed negatives_end_;  // the bits of negative floats that are not NaN lie below it
  Word flip_;
};

}  // namespace gpuops
