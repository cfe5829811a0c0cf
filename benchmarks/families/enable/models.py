"""Models as their libraries give them, each with a batch. Nothing here knows gpuops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.families.scatter.workloads import GRAPHS, Workload, draw_index

_GRAPHS = {workload.name: workload for workload in GRAPHS}


@dataclass(frozen=True)
class Task:
    model: nn.Module
    arguments: tuple[Any, ...]
    loss: Callable[[Any], Tensor]  # of the model's output


def _edges(workload: Workload, device: torch.device) -> Tensor:
    generator = torch.Generator(device).manual_seed(0)
    return torch.stack([draw_index(workload, generator) for _ in range(2)])


def _classifying(count: int, classes: int, device: torch.device) -> Callable[[Tensor], Tensor]:
    labels = torch.randint(classes, [count], device=device)
    return lambda scores: functional.cross_entropy(scores.float(), labels)


# The libraries are imported when a case needs them, since the other families do not.


def citations(kind: str, dtype: torch.dtype, options: dict[str, Any], device: torch.device) -> Task:
    from torch_geometric.nn import models

    graph = _GRAPHS["citations"]
    model = getattr(models, kind)(128, 256, num_layers=3, out_channels=40, **options)
    features = torch.randn(graph.rows, 128, dtype=dtype, device=device)
    arguments = features, _edges(graph, device)
    return Task(model.to(device, dtype), arguments, _classifying(graph.rows, 40, device))


def light_gcn(device: torch.device) -> Task:
    from torch_geometric.nn.models import LightGCN

    graph = _GRAPHS["ratings"]
    model = LightGCN(graph.rows, graph.width, num_layers=3).to(device)
    pairs = torch.randint(graph.rows, [2, 16_384], device=device)

    def ranking_loss(scores: Tensor) -> Tensor:
        liked, other = scores.chunk(2)
        return functional.softplus(other - liked).mean()

    return Task(model, (_edges(graph, device), pairs), ranking_loss)


class _MoleculeClassifier(nn.Module):
    def __init__(self, molecules: int) -> None:
        from torch_geometric.nn import aggr, models

        super().__init__()
        self.molecules = molecules
        self.atoms = nn.Embedding(120, 300)
        self.gin = models.GIN(300, 300, num_layers=5, norm="batch_norm")
        self.pool = aggr.MeanAggregation()
        self.head = nn.Linear(300, 2)

    def forward(self, atoms: Tensor, bonds: Tensor, molecule_of: Tensor) -> Tensor:
        x = self.gin(self.atoms(atoms), bonds)
        scores: Tensor = self.head(self.pool(x, molecule_of, dim_size=self.molecules))
        return scores


def molecules(device: torch.device) -> Task:
    count, atoms, bonds = 2048, 26, 56
    first_atoms = atoms * torch.arange(count, device=device)
    edges = torch.randint(atoms, [2, count, bonds], device=device) + first_atoms[:, None]
    molecule_of = torch.arange(count * atoms, device=device) // atoms
    arguments = torch.randint(120, [count * atoms], device=device), edges.flatten(1), molecule_of
    return Task(_MoleculeClassifier(count).to(device), arguments, _classifying(count, 2, device))


def resnet(device: torch.device) -> Task:
    import transformers

    config = transformers.AutoConfig.for_model("resnet", num_labels=100)
    model = transformers.AutoModelForImageClassification.from_config(config)
    classify = _classifying(32, 100, device)
    images = torch.randn(32, 3, 224, 224, device=device)
    return Task(model.to(device), (images,), lambda out: classify(out.logits))


def language_model(kind: str, options: dict[str, Any], device: torch.device) -> Task:
    import transformers

    config = transformers.AutoConfig.for_model(kind, use_cache=False, **options)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    tokens = torch.randint(config.vocab_size, [8, 512], device=device)
    classify = _classifying(tokens.numel(), config.vocab_size, device)
    return Task(model, (tokens,), lambda out: classify(out.logits.flatten(0, 1)))


_EXPERTS = {
    "hidden_size": 1024,
    "intermediate_size": 2048,
    "num_hidden_layers": 4,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "num_local_experts": 8,
}

GRAPH_MODELS: dict[str, Callable[[torch.device], Task]] = {
    "gcn": partial(citations, "GCN", torch.float32, {}),
    "gcn-bf16": partial(citations, "GCN", torch.bfloat16, {}),
    "sage": partial(citations, "GraphSAGE", torch.float32, {}),
    "sage-max": partial(citations, "GraphSAGE", torch.float32, {"aggr": "max"}),
    "gat": partial(citations, "GAT", torch.float32, {"heads": 4}),
    "lightgcn": light_gcn,
}
OTHER_MODELS: dict[str, Callable[[torch.device], Task]] = {
    "molecules": molecules,
    "resnet-50": resnet,
    "gpt2": partial(language_model, "gpt2", {}),
    "mixtral": partial(language_model, "mixtral", _EXPERTS),
}
