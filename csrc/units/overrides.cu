#include "kernels/overrides/flat_ids.cu"
