#include "ops/sort/autograd.cpp"
#include "ops/sort/checks.cpp"
#include "ops/sort/cpu.cpp"
#include "ops/sort/schema.cpp"
