#include "kernels/aggregates/axpy.cu"
#include "kernels/aggregates/dot.cu"
#include "kernels/aggregates/product.cu"
