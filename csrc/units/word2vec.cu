#include "kernels/word2vec/step.cu"
