#include <cub/util_device.cuh>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>

#include "kernels/common/device_limits.h"
#include "kernels/common/launch.cuh"

namespace gpuops {
namespace {

// A kernel gets 48 KB of shared memory without asking, of which two thirds may be static.
void allow_shared_memory(const void* kernel, const LaunchShape& shape) {
  constexpr size_t kWithoutAsking = 16 << 10;
  if (shape.shared_bytes <= kWithoutAsking) return;
  check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  shape.max_shared_bytes));
}

// The last of these means PTX that is newer than the driver.
bool means_no_code_for_gpu(cudaError_t status) {
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion;
}

std::string uncovered_gpu_message() {
  int sm_version = 0;  // 860 for sm_86
  check_cuda(cub::SmVersion(sm_version));
  std::ostringstream message;
  message << "gpuops: this GPU is sm_" << sm_version / 10 << ", but gpuops was built for";
  for (const int built : {__CUDA_ARCH_LIST__}) message << " sm_" << built / 10;
  if (sm_version < 800) return message.str() + ". It needs sm_80 or later.";
  message << ". Rebuild it with TORCH_CUDA_ARCH_LIST=" << sm_version / 100 << '.'
          << sm_version / 10 % 10 << "; `python -m torch_ops` prints the whole command.";
  return message.str();
}

// Asks about the code and not the current GPU: a Hopper may be running our compute_80 PTX.
bool runs_hopper_code() {
  int ptx_version = 0;
  check_cuda(cub::PtxVersion(ptx_version));
  return ptx_version >= 900;
}

}  // namespace

void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next, unrelated launch would report it again
  if (means_no_code_for_gpu(status)) throw std::runtime_error(uncovered_gpu_message());
  throw std::runtime_error(std::string("gpuops: CUDA error: ") + cudaGetErrorString(status));
}

void launch_untyped(const void* kernel, const LaunchShape& shape, cudaStream_t stream,
                    void** args) {
  if (shape.blocks > std::numeric_limits<int32_t>::max()) {
    throw std::runtime_error("gpuops: the call needs more blocks than a CUDA grid can have");
  }
  allow_shared_memory(kernel, shape);

  cudaLaunchAttribute starts_early{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                   .val = {.programmaticStreamSerializationAllowed = 1}};
  const cudaLaunchConfig_t config{.gridDim = dim3(static_cast<unsigned>(shape.blocks)),
                                  .blockDim = shape.threads,
                                  .dynamicSmemBytes = shape.shared_bytes,
                                  .stream = stream,
                                  .attrs = &starts_early,
                                  .numAttrs = shape.start == Start::kEarly && runs_hopper_code()};
  check_cuda(cudaLaunchKernelExC(&config, kernel, args));
}

}  // namespace gpuops
