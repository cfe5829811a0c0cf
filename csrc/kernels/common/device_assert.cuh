#pragma once

#include <cassert>

// Stops the kernel with a message. Unlike assert, it stays when NDEBUG is defined.
#define GPUOPS_DEVICE_ASSERT(condition, message)                                 \
  do {                                                                           \
    if (!(condition)) __assert_fail("gpuops: " message, __FILE__, __LINE__, ""); \
  } while (false)
