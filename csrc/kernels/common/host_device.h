#pragma once

// Marks the few functions that kernels share with plain C++.
#ifdef __CUDACC__
#define GPUOPS_HOST_DEVICE __host__ __device__
#else
#define GPUOPS_HOST_DEVICE
#endif
