#include "ops/segments/cpu_group.cpp"
#include "ops/segments/cpu_sums.cpp"
