#include "kernels/sort/block_sort.cu"
#include "kernels/sort/launch.cu"
#include "kernels/sort/merge_pairs.cu"
#include "kernels/sort/radix_sort.cu"
