"""Hugging Face's models give the same losses and gradients once patched."""

import copy
import runpy
from pathlib import Path

import pytest
import torch
import transformers
from torch.testing import assert_close

import torch_ops

EXAMPLE = Path(__file__).parents[1] / "examples" / "huggingface.py"
QUICK = ["--tiny", "--steps", "1", "--batch-size", "2"]


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


def test_gpt2_and_bert_agree_with_stock(example, device, capsys):
    example["main"]([*QUICK, "--device", device])
    output = capsys.readouterr().out
    assert "transformer.wte, transformer.wpe" in output
    for table in ("word", "position", "token_type"):
        assert f"bert.embeddings.{table}_embeddings" in output
    assert output.endswith("Losses and gradients agree with stock.\n")


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_example_fails_on_a_wrong_gradient(example, monkeypatch, factor):
    look_up = torch.ops.gpuops.embedding

    def spoil_gradient(*arguments):
        rows = look_up(*arguments)
        rows.register_hook(lambda gradient: gradient * factor)
        return rows

    monkeypatch.setattr(torch.ops.gpuops, "embedding", spoil_gradient)
    with pytest.raises(SystemExit, match="GPT2LMHeadModel, BertForMaskedLM"):
        example["main"]([*QUICK, "--device", "cpu"])


def test_patched_model_resizes_and_saves_for_stock(example, tmp_path):
    model, batch = example["make_gpt2"](tiny=True, batch_size=2)
    torch_ops.patch(model.eval())
    model.resize_token_embeddings(600, mean_resizing=False)
    assert torch_ops.is_patched(model.get_input_embeddings())
    assert model.lm_head.weight is model.get_input_embeddings().weight

    model.save_pretrained(tmp_path)
    stock = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(stock(**batch).logits, model(**batch).logits)


def test_bart_keeps_its_scaled_and_offset_subclasses():
    config = transformers.BartConfig(
        vocab_size=50,
        d_model=16,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        scale_embedding=True,
    )
    stock = transformers.BartForConditionalGeneration(config).eval()
    patched = copy.deepcopy(stock)
    names = torch_ops.patch(patched)
    assert {"model.shared", "model.encoder.embed_positions"} <= set(names)

    ids = torch.randint(3, 50, (2, 8))
    for model in (stock, patched):
        model(ids, labels=ids).loss.backward()
    assert_close([p.grad for p in patched.parameters()], [p.grad for p in stock.parameters()])
