#include "kernels/tables/update.cu"
