#include "kernels/scatter/edge_dots.cu"
#include "kernels/scatter/neighbours.cu"
#include "kernels/scatter/propagate.cu"
#include "kernels/scatter/softmax.cu"
