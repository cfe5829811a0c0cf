"""Patch Hugging Face's GPT-2 and BERT, check them against stock, and time a training step.

The models have random weights, so nothing is downloaded. Needs `pip install transformers`.
"""

import argparse
import copy
import statistics
import sys
from collections.abc import Callable, Sequence

import torch
import transformers
from torch import Tensor, nn

import torch_ops
from torch_ops.demo.timing import time_rounds

Batch = dict[str, Tensor]

# Only the order of float32 additions differs, which accounts for about 1e-6.
TOLERANCE = 1e-4
WARM_UP_STEPS = 3
IGNORED_LABEL = -100
TINY = {
    "vocab_size": 500,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 32,
}


def make_gpt2(tiny: bool, batch_size: int) -> tuple[nn.Module, Batch]:
    sizes = {**TINY, "bos_token_id": 0, "eos_token_id": 0} if tiny else {}
    config = transformers.GPT2Config.from_dict({**sizes, "use_cache": False})
    ids = draw_words(config.vocab_size, batch_size, min(512, config.n_positions))
    return transformers.AutoModelForCausalLM.from_config(config), {"input_ids": ids, "labels": ids}


def make_bert(tiny: bool, batch_size: int) -> tuple[nn.Module, Batch]:
    config = transformers.BertConfig.from_dict({**TINY, "intermediate_size": 64} if tiny else {})
    length = config.max_position_embeddings
    ids = draw_words(config.vocab_size, batch_size, length)
    position = torch.arange(length)
    real_length = torch.randint(length // 2, length + 1, (batch_size, 1))
    is_padding = position >= real_length
    is_predicted = (position % 7 == 1) & ~is_padding  # About BERT's 15%.
    batch = {
        "input_ids": ids.masked_fill(is_padding, 0),
        "attention_mask": (~is_padding).long(),
        "token_type_ids": (position >= real_length // 2).long(),
        "labels": ids.masked_fill(~is_predicted, IGNORED_LABEL),
    }
    return transformers.AutoModelForMaskedLM.from_config(config), batch


def draw_words(vocabulary_size: int, batch_size: int, length: int) -> Tensor:
    """Ids that follow Zipf's law, as words do. Id 0 is left for padding."""
    frequencies = 1.0 / torch.arange(1, vocabulary_size)
    ids = torch.multinomial(frequencies, batch_size * length, replacement=True) + 1
    return ids.view(batch_size, length)


def loss_and_gradients(model: nn.Module, batch: Batch) -> tuple[float, dict[str, Tensor]]:
    torch.manual_seed(0)  # The same dropout for both models.
    loss = model(**batch).loss
    names, parameters = zip(*model.named_parameters(), strict=True)
    return loss.item(), dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def check_agreement(stock: nn.Module, patched: nn.Module, batch: Batch) -> bool:
    stock_loss, expected = loss_and_gradients(stock, batch)
    patched_loss, actual = loss_and_gradients(patched, batch)
    loss_difference = abs(patched_loss - stock_loss) / stock_loss

    # Some gradients, such as that of the keys' bias, are zero but for rounding noise, which
    # differs from run to run on a GPU. The floor keeps noise from being divided by noise.
    sizes = torch.stack([gradient.abs().max() for gradient in expected.values()])
    errors = torch.stack([(actual[name] - expected[name]).abs().max() for name in expected])
    differences = errors / sizes.clamp(min=1e-3 * sizes.max())
    worst = int(differences.argmax())

    print(f"  loss:      {stock_loss:.6f} stock, {patched_loss:.6f} patched")
    print(
        f"  largest relative difference: {loss_difference:.1e} in the loss, "
        f"{differences[worst]:.1e} in a gradient ({list(expected)[worst]})"
    )
    return loss_difference <= TOLERANCE and bool((differences <= TOLERANCE).all())


def training_step(model: nn.Module, batch: Batch, device: torch.device) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def compare(stock: nn.Module, batch: Batch, rounds: int, device: torch.device) -> bool:
    """Print how a patched copy of `stock` compares with it, and return whether they agree."""
    patched = copy.deepcopy(stock)
    names = torch_ops.patch(patched)
    print(f"{type(stock).__name__}, {batch['input_ids'].numel():,} tokens a step, on {device}")
    print(f"  patched:   {', '.join(names)}")
    agrees = check_agreement(stock, patched, batch)

    steps = [training_step(model, batch, device) for model in (stock, patched)]
    for step in steps * WARM_UP_STEPS:
        step()
    seconds = time_rounds(steps, range(rounds), device)
    stock_seconds, patched_seconds = map(statistics.median, seconds)
    print(
        f"  step:      {stock_seconds * 1e3:.2f} ms stock, {patched_seconds * 1e3:.2f} ms patched "
        f"({stock_seconds / patched_seconds:.3f}x)"
    )
    return agrees


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="toy models, for a CPU")
    parser.add_argument("--batch-size", type=int, default=16, help="sequences a step")
    parser.add_argument("--steps", type=int, default=20, help="timed steps for each model")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    options = parser.parse_args(argv)
    if min(options.batch_size, options.steps) < 1:
        parser.error("--batch-size and --steps must be positive")
    device = torch.device(options.device)

    disagreeing = []
    for make in (make_gpt2, make_bert):
        torch.manual_seed(0)
        with device:  # Initialising the weights on the CPU would take longer than the rest.
            model, batch = make(options.tiny, options.batch_size)
        if not compare(model.train(), batch, options.steps, device):
            disagreeing.append(type(model).__name__)
    if disagreeing:
        sys.exit(f"error: patched and stock differ by over {TOLERANCE}: {', '.join(disagreeing)}")
    print("Losses and gradients agree with stock.")


if __name__ == "__main__":
    main()
