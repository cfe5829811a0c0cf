#include <gtest/gtest.h>

#include <vector>

#include "kernels/common/strided_layout.h"

namespace gpuops {
namespace {

using Dims = std::vector<int64_t>;

void expect_layout(const Dims& sizes, const Dims& strides, int rank) {
  const StridedLayout layout = StridedLayout::collapse(sizes, strides).value();
  EXPECT_EQ(layout.rank, rank);
  int64_t elements = 1;
  for (const int64_t size : sizes) elements *= size;
  for (int64_t index = 0; index < elements; ++index) {
    int64_t offset = 0;
    int64_t rest = index;
    for (size_t dim = sizes.size(); dim-- > 0; rest /= sizes[dim]) {
      offset += rest % sizes[dim] * strides[dim];
    }
    EXPECT_EQ(layout.offset_of(static_cast<uint32_t>(index)), offset);
  }
}

TEST(StridedLayout, CollapsingKeepsEveryOffset) {
  expect_layout({}, {}, 1);
  expect_layout({2, 3, 4}, {12, 4, 1}, 1);
  expect_layout({2, 1, 4}, {8, 99, 2}, 1);
  expect_layout({2, 3, 4}, {0, 0, 0}, 1);
  expect_layout({2, 3, 4}, {0, 4, 1}, 2);
  expect_layout({2, 3, 4}, {1, 2, 6}, 3);
  expect_layout({3, 2}, {int64_t{1} << 40, 1}, 2);
  expect_layout(Dims(8, 2), {1, 2, 4, 8, 16, 32, 64, 128}, 8);
}

TEST(StridedLayout, RefusesTooManyDims) {
  EXPECT_FALSE(StridedLayout::collapse(Dims(9, 2), Dims{1, 2, 4, 8, 16, 32, 64, 128, 256}));
}

TEST(StridedLayout, TakesLongIndices) {
  constexpr int64_t kLong = int64_t{1} << 33;
  const StridedLayout huge = StridedLayout::collapse(Dims{3, kLong}, Dims{1, 3}).value();
  EXPECT_EQ(huge.offset_of(2 * kLong + 5), 17);
}

}  // namespace
}  // namespace gpuops
