// Each function of the public header links, and reaches the operator that it is named after.

#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gpuops/gpuops.h>

#include <iostream>
#include <numbers>
#include <source_location>
#include <string>
#include <vector>

namespace {

namespace ops = gpuops::ops;

void expect_close(const at::Tensor& actual, const at::Tensor& expected,
                  std::source_location where = std::source_location::current()) {
  TORCH_CHECK(actual.sizes() == expected.sizes() && actual.dtype() == expected.dtype() &&
                  actual.allclose(expected),
              "line ", where.line(), ": got\n", actual, "\nbut expected\n", expected);
}

at::Tensor matrix() { return at::arange(12, at::kDouble).sin().view({4, 3}); }

void test_embedding() {
  const at::Tensor ids = at::arange(4).floor_divide(2);
  const at::Tensor grad = matrix();
  const at::Tensor sums = at::zeros({4, 3}, at::kDouble).index_add(0, ids, grad);
  expect_close(ops::embedding(matrix(), ids), at::embedding(matrix(), ids));
  expect_close(ops::embedding_backward(grad, ids, 4), sums);
  expect_close(ops::embedding_backward(grad, ids, 4, std::nullopt, true), sums / 2);

  const at::Tensor table = matrix();
  ops::embedding_accumulate_(table, grad, ids, std::nullopt, false, /*alpha=*/3);
  expect_close(table, matrix() + 3 * sums);
  ops::embedding_accumulate_sorted_(table, grad, ids);
  expect_close(table, matrix() + 4 * sums);
}

void test_bags() {
  const at::Tensor ids = at::arange(4);
  const at::Tensor offsets = at::arange(0, 4, 2);
  const at::Tensor bags = matrix().view({2, 2, 3});
  expect_close(ops::embedding_bag(matrix(), ids, offsets), bags.mean(1));
  expect_close(ops::embedding_bag(matrix(), ids.view({2, 2}), std::nullopt, "sum"), bags.sum(1));
  const auto [values, positions] = ops::embedding_bag_max(matrix(), ids, offsets);
  expect_close(values, bags.amax(1));
  expect_close(positions, (bags.argmax(1) + offsets.unsqueeze(1)).to(at::kInt));

  const at::Tensor grad = bags.sum(1);
  const at::Tensor sums = grad.repeat_interleave(2, 0);
  expect_close(ops::embedding_bag_backward(grad, ids, offsets, 4), sums / 2);
  const at::Tensor table = matrix();
  ops::embedding_bag_accumulate_(table, grad, ids, offsets, "sum");
  expect_close(table, matrix() + sums);
}

void test_scatters() {
  const at::Tensor ids = at::arange(4).floor_divide(2);
  const at::Tensor sums = matrix().view({2, 2, 3}).sum(1);
  expect_close(ops::scatter(matrix(), ids, 2), sums);
  expect_close(ops::segment_reduce(matrix(), 2 * at::arange(3), "mean"), sums / 2);
  expect_close(ops::propagate(matrix(), at::arange(4), ids, 2), sums);
  expect_close(ops::scatter_softmax(matrix(), ids, 2),
               matrix().view({2, 2, 3}).softmax(1).view({4, 3}));
}

void test_switch() {
  const auto add = [] { return matrix().index_add(0, at::zeros({4}, at::kLong), matrix()); };
  const at::Tensor expected = add();
  {
    const gpuops::EnableGuard guard;
    expect_close(add(), expected);
  }
  TORCH_CHECK(!gpuops::is_enabled(), "the guard left the switch on");
  gpuops::enable();
  add();
  gpuops::disable();
  add();
  const std::vector<gpuops::CallCount> lines = gpuops::report();
  TORCH_CHECK(lines.size() == 1 && lines[0].call == "index_add" && lines[0].count == 2,
              "the report does not show the two calls that were taken");
}

void test_reductions() {
  const at::Tensor x = matrix();
  expect_close(ops::sum(x), x.sum());
  expect_close(ops::sum(x, {0, 1}, true, at::kFloat), x.sum(at::kFloat).view({1, 1}));
  expect_close(ops::mean(x, 0), x.mean(0));
  expect_close(ops::prod(x, -1), x.prod(-1));
  expect_close(ops::amax(x, 1), x.amax(1));
  expect_close(ops::amin(x, 1), x.amin(1));
  expect_close(ops::logsumexp(x, 1), x.logsumexp(1));
  expect_close(ops::max(x), x.max());
  expect_close(ops::min(x), x.min());
  expect_close(std::get<0>(ops::max(x, 1)), x.amax(1));
  expect_close(std::get<1>(ops::min(x, 1)), x.argmin(1));
  expect_close(ops::argmax(x), x.argmax());
  expect_close(ops::argmin(x, 0), x.argmin(0));
  expect_close(ops::reduce(x, "amax", 1, false, "abs"), x.abs().amax(1));

  const at::Tensor total = at::ones({3}, at::kDouble);
  ops::reduce_accumulate_(total, x);
  expect_close(total, x.sum(0) + 1);
}

void test_broadcasts() {
  const at::Tensor x = matrix().unsqueeze(1);
  const at::Tensor y = matrix().cos();
  const at::Tensor weight = at::arange(3, at::kDouble);
  expect_close(ops::broadcast(x, y, "sub"), x - y);
  expect_close(ops::broadcast_reduce(x, y, "abs_diff", "sum", -1), (x - y).abs().sum(-1));
  expect_close(ops::broadcast_reduce(x, y, "add", "amax", {0, 2}, true, weight),
               (weight * (x + y)).amax({0, 2}, true));

  const at::Tensor products = at::ones({4, 4, 3}, at::kDouble);
  ops::broadcast_accumulate_(products, x, y, "mul");
  expect_close(products, x * y + 1);
  const at::Tensor total = at::ones({3}, at::kDouble);
  ops::broadcast_reduce_accumulate_(total, x, y, "mul", "mean", weight);
  expect_close(total, (weight * x * y).flatten(0, 1).mean(0) + 1);
}

void test_sorts() {
  const at::Tensor x = matrix();
  const auto [sorted, indices] = ops::sort(x);
  expect_close(sorted, std::get<0>(x.sort()));
  expect_close(indices, x.argsort());
  expect_close(std::get<1>(ops::sort(x, {0, 1}, true, at::kInt)),
               x.flatten().argsort(int64_t{0}, true).view_as(x).to(at::kInt));
  expect_close(std::get<1>(ops::sort_by_key(x, x.cos(), 0)),
               x.cos().gather(0, x.argsort(int64_t{0})));

  const at::Tensor keys = matrix();
  const at::Tensor values = x.cos();
  ops::sort_by_key_(keys, values);
  expect_close(values, sorted.cos());
  ops::sort_(keys, -1, /*descending=*/true);
  expect_close(keys, sorted.flip(-1));
}

void test_aggregates() {
  const at::Tensor x = matrix();
  const at::Tensor y = matrix().cos();
  const at::Tensor dots = ops::multi_dot({x, y[0]}, {y, y[1]});
  expect_close(dots[0], (x * y).sum());
  expect_close(dots[1], y[0].dot(y[1]));

  const std::vector<at::Tensor> products = ops::multi_mm({x, x.t()}, {y.t(), y});
  expect_close(products.at(0), x.mm(y.t()));
  expect_close(products.at(1), x.t().mm(y));

  const std::vector<at::Tensor> sums{matrix(), matrix()};
  ops::multi_axpy_(sums, {x, y}, at::arange(2, 4, at::kDouble));
  expect_close(sums[0], 3 * x);
  expect_close(sums[1], x + 3 * y);
}

// Against zero outputs the score is 0, so a positive target moves by half the rate.
void test_word2vec() {
  const at::Tensor w_in = matrix().to(at::kFloat);
  const at::Tensor w_out = at::zeros({4, 3});
  const at::Tensor ids = at::arange(1, 2);
  const at::Tensor offsets = at::arange(2);
  const at::Tensor one = at::ones({});
  const at::Tensor loss =
      ops::word2vec_step_(w_in, w_out, ids, offsets, ids, at::ones({1}), offsets, one);
  expect_close(loss, one * std::numbers::ln2);
  expect_close(w_out[1], w_in[1] / 2);
}

void test_autograd() {
  const at::Tensor weight = matrix().requires_grad_();
  ops::sum(ops::embedding(weight, at::arange(4), /*padding_idx=*/0)).backward();
  expect_close(weight.grad(), at::arange(4).ne(0).to(at::kDouble).unsqueeze(1).expand({4, 3}));
}

// Dispatching to the CUDA key by hand needs no GPU.
std::string error_on_cuda(const char* name, const char* overload, torch::jit::Stack arguments) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  try {
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CUDA), &arguments);
  } catch (const c10::Error& error) {
    return error.msg();
  }
  return "no error";
}

void test_cpu_only_build_refuses_cuda() {
  const std::string error = error_on_cuda("gpuops::max", "dim", {matrix(), 0, false});
  TORCH_CHECK(
      error.starts_with("Got a CUDA tensor, but gpuops was built for the CPU only, because"),
      error);
}

}  // namespace

int main() try {
  test_embedding();
  test_bags();
  test_scatters();
  test_switch();
  test_reductions();
  test_broadcasts();
  test_sorts();
  test_aggregates();
  test_word2vec();
  test_autograd();
  test_cpu_only_build_refuses_cuda();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
