#include "kernels/select/nearest.cu"
