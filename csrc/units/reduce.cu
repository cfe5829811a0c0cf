#include "kernels/reduce/launch.cu"
