#include "kernels/common/launch.cu"
