#pragma once

#include <cassert>

// Stops the kernel with a message. Unlike assert, it stays when NDEBUG is defined. The trap is
// never reached. It tells ptxas that the call does not return, so that no register is kept across
// it.
#define GPUOPS_DEVICE_ASSERT(condition, message)                 \
  do {                                                           \
    if (!(condition)) {                                          \
      __assert_fail("gpuops: " message, __FILE__, __LINE__, ""); \
      __trap();                                                  \
    }                                                            \
  } while (false)
