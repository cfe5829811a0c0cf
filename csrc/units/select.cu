#include "kernels/select/block.cu"
#include "kernels/select/launch.cu"
#include "kernels/select/radix.cu"
#include "kernels/select/tournament.cu"
