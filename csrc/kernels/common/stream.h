#pragma once

// As CUDA's headers have it, so that the bindings compile where there are none.
using cudaStream_t = struct CUstream_st*;
