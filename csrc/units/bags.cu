#include "kernels/bags/dots.cu"
#include "kernels/bags/members.cu"
#include "kernels/bags/pool.cu"
#include "kernels/bags/share_out.cu"
