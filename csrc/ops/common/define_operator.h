#pragma once

#include <torch/library.h>

#include <string>

namespace gpuops {

// A CPU-only build defines GPUOPS_CPU_ONLY_MESSAGE as its cause and its cure.
#ifdef GPUOPS_CPU_ONLY_MESSAGE
inline void refuse_cuda(const c10::OperatorHandle& /*op*/, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false, "Got a CUDA tensor, but " GPUOPS_CPU_ONLY_MESSAGE);
}
#endif

inline void define_operator(torch::Library& m, const std::string& schema) {
  m.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
#ifdef GPUOPS_CPU_ONLY_MESSAGE
  // The dispatcher has no fallback for one namespace, so each operator gets a kernel.
  m.impl(schema.substr(0, schema.find('(')).c_str(), c10::DispatchKey::CUDA,
         torch::CppFunction::makeFromBoxedFunction<&refuse_cuda>());
#endif
}

}  // namespace gpuops
