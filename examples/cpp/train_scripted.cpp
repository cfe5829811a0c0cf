// Trains the model that write_model.py saves, with no Python:
//
//   train_scripted model.pt [cpu|cuda]
//
// It names nothing from gpuops: linking gpuops::gpuops registers the operators in the model.

#include <torch/script.h>

#include <cstdlib>
#include <iostream>

namespace {

constexpr int64_t kBatch = 4096;
constexpr int kSteps = 20;
constexpr double kLearningRate = 50;
constexpr double kTolerance = 1e-4;  // relative, for float32 against float64

// Leaves the gradient in the model's table.
at::Tensor forward_and_backward(torch::jit::Module& model, const at::Tensor& tokens,
                                const at::Tensor& targets) {
  at::Tensor loss = model.forward({tokens, targets}).toTensor();
  loss.backward();
  return loss;
}

void check_against_pytorch(const at::Tensor& table, const at::Tensor& tokens,
                           const at::Tensor& targets, const at::Tensor& loss) {
  const at::Tensor exact_table = table.detach().to(at::kDouble).requires_grad_();
  const at::Tensor exact_loss = at::cross_entropy_loss(at::embedding(exact_table, tokens), targets);
  exact_loss.backward();
  TORCH_CHECK(loss.to(at::kDouble).allclose(exact_loss, kTolerance),
              "the loss differs from PyTorch's");
  TORCH_CHECK(table.grad().to(at::kDouble).allclose(exact_table.grad(), kTolerance),
              "the gradient differs from PyTorch's");
}

void descend(const at::Tensor& table) {
  table.detach().sub_(table.grad(), kLearningRate);
  table.mutable_grad().reset();
}

void train(const char* path, at::Device device) {
  torch::jit::Module model = torch::jit::load(path, device);
  const at::Tensor table = model.attr("logits").toModule().attr("weight").toTensor();

  // The task is to count: each token is followed by the next.
  const int64_t vocabulary = table.size(0);
  const at::Tensor tokens = at::arange(kBatch, at::device(device)).remainder(vocabulary);
  const at::Tensor targets = (tokens + 1).remainder(vocabulary);

  for (int step = 0; step < kSteps; ++step) {
    const at::Tensor loss = forward_and_backward(model, tokens, targets);
    check_against_pytorch(table, tokens, targets, loss);
    if (step % 5 == 0) std::cout << "step " << step << ": loss " << loss.item<float>() << '\n';
    descend(table);
  }
  TORCH_CHECK(table.argmax(-1).index_select(0, tokens).equal(targets), "the model did not learn");
  std::cout << "Learned to count on " << table.device() << ", with PyTorch's gradients.\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: " << argv[0] << " model.pt [cpu|cuda]\n";
    return EXIT_FAILURE;
  }
  train(argv[1], at::Device(argc == 3 ? argv[2] : "cpu"));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
