#include "ops/word2vec/checks.cpp"
#include "ops/word2vec/cpu.cpp"
#include "ops/word2vec/schema.cpp"
