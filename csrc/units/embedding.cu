#include "kernels/embedding/lookup.cu"
