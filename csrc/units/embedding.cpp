#include "ops/embedding/autograd.cpp"
#include "ops/embedding/checks.cpp"
#include "ops/embedding/cpu.cpp"
#include "ops/embedding/schema.cpp"
