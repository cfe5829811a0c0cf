"""The sharder, against TorchRec's own and against the unsharded model."""

import os
import re
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
import torchrec
from distributed.conftest import ONE_WORKER
from distributed.ranks import Ranks
from distributed.recommender import (
    TABLES,
    Model,
    Ours,
    Run,
    Stock,
    batch_of,
    collection,
    gathered,
    initial_state,
    plan_of,
)
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType
from torch.testing import assert_close
from torchrec.distributed import DistributedModelParallel, sharding_plan
from torchrec.distributed.mc_embeddingbag import ManagedCollisionEmbeddingBagCollectionSharder
from torchrec.distributed.planner import EmbeddingShardingPlanner, ParameterConstraints, Topology
from torchrec.distributed.types import ShardingPlan
from torchrec.modules import mc_modules
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.optim.warmup import WarmupOptimizer, WarmupPolicy, WarmupStage

import torch_ops
from benchmarks.families.tables import sharded
from benchmarks.families.tables.workloads import Workload

STEPS = range(4)
MIXED = ["table_wise", "column_wise", "data_parallel", "table_wise"]
WITH_ROWS = ["table_wise", "row_wise", "data_parallel", "row_wise"]
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def assert_same_training(ours, stock, **batch):
    assert_close(ours.train(STEPS, **batch), stock.train(STEPS, **batch), **CLOSE)
    assert_close(gathered(ours.state()), gathered(stock.state()), **CLOSE)


def _like_stock(device, kinds, optimizer, options):
    ours, stock = (Run(kind(), kinds, device, optimizer, **options) for kind in (Ours, Stock))
    assert_same_training(ours, stock)
    names = [[name for name, _ in run.model.named_parameters()] for run in (ours, stock)]
    assert names[0] == names[1]
    modules = [m for lookup in ours.model.module.tables._lookups for m in lookup.modules()]
    assert not any("fbgemm" in type(module).__module__ for module in modules)
    if dist.get_rank() == 0:
        assert any(isinstance(module, torch_ops.nn.EmbeddingTables) for module in modules)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "rowwise"])
@pytest.mark.parametrize(
    "kinds", ["table_wise", "column_wise", "table_column_wise", "data_parallel", MIXED], ids=str
)
def test_training_agrees_with_the_stock_sharder(ranks, kinds, optimizer):
    ranks.run(_like_stock, kinds, optimizer, {})


@pytest.mark.parametrize("kinds", ["table_wise", "column_wise", MIXED], ids=str)
def test_weighted_sums_agree_with_the_stock_sharder(ranks, kinds):
    ranks.run(_like_stock, kinds, "rowwise", {"weighted": True, "means": False})


def _adam(device):
    # Large enough to show where it is added. With a tiny one, Adam magnifies a gradient's rounding.
    runs = [Run(kind({"eps": 0.01}), "column_wise", device, "adam") for kind in (Ours, Stock)]
    assert_same_training(*runs)


def test_adam_agrees_with_the_stock_sharder(ranks):
    if ranks.device == "cpu":
        pytest.skip("FBGEMM has no Adam on the CPU")
    ranks.run(_adam)


def _fused_params(device, fused_params):
    runs = [Run(kind(dict(fused_params)), "column_wise", device, None) for kind in (Ours, Stock)]
    assert_same_training(*runs)


@pytest.mark.parametrize(
    "fused_params",
    [
        {},
        {"optimizer": EmbOptimType.EXACT_ROWWISE_ADAGRAD, "learning_rate": 0.3, "eps": 0.01},
        {"learning_rate": 0.5, "cache_load_factor": 0.1, "weight_decay": 0.0},
    ],
    ids=["defaults", "rowwise", "options without effect"],
)
def test_fused_params_mean_what_they_mean_to_fbgemm(ranks, fused_params):
    ranks.run(_fused_params, fused_params)


def _schedules(device):
    runs = [Run(kind(), "column_wise", device) for kind in (Ours, Stock)]
    for run in runs:
        stages = [WarmupStage(WarmupPolicy.LINEAR, max_iters=3, value=0.1)]
        run.optimizer = WarmupOptimizer(run.optimizer, stages, lr=0.2)
    assert_same_training(*runs)
    for run in runs:
        run.optimizer = run.model.fused_optimizer
        run.optimizer.update_hyper_parameters({"eps": 0.5})
        torch.optim.lr_scheduler.LambdaLR(run.optimizer, lambda _: 0.25)
    assert_same_training(*runs)


def test_warm_up_and_schedules_reach_the_update(ranks):
    ranks.run(_schedules)


def _timing(device):
    runs = [Run(kind(), "table_wise", device) for kind in (Ours, Stock)]
    for run in runs:
        before = gathered(run.model.state_dict())
        with torch.no_grad():
            run.model(batch_of(0, dist.get_rank(), device))
        assert_close(gathered(run.model.state_dict()), before, rtol=0, atol=0)
        for step in range(2):
            run.model(batch_of(step, dist.get_rank(), device))[0].backward()
    assert_close(*(gathered(run.state()) for run in runs), **CLOSE)


def test_each_backward_updates_without_a_step(ranks):
    ranks.run(_timing)


def _unsharded(optimizer, weighted, variable):
    """Plain PyTorch in float64 on the whole batch: this rank's outputs, and the final state."""
    model = Model(collection(weighted=weighted, means=not weighted)).double()
    model.load_state_dict(initial_state())
    model.head.float()
    tables = dict(model.tables.embedding_bags.items())
    states = {name: torch.zeros(2, *bag.weight.shape).double() for name, bag in tables.items()}
    outputs, size = [], dist.get_world_size()
    for step in STEPS:
        model.zero_grad()
        for rank in range(size):
            features = batch_of(step, rank, "cpu", weighted, variable)
            if weighted:
                features._weights = features.weights().double()
            loss, pooled = model(features)
            (loss / size).backward()
            outputs += [pooled] * (rank == dist.get_rank())
        with torch.no_grad():
            for parameter in model.head.parameters():
                parameter -= 0.1 * parameter.grad
            for name, bag in tables.items():
                bag.weight -= 0.1 * optimizer(bag.weight.grad, states[name], step + 1)
    return outputs, {key: value.float() for key, value in model.state_dict().items()}


def sgd(grad, _state, _step):
    return grad


def rowwise(grad, state, _step):
    state[0] += grad.square().mean(1, keepdim=True)
    return grad / (state[0].sqrt() + 1e-8)


def adam(grad, state, step):
    used = grad.any(1)
    state[0, used] = 0.9 * state[0, used] + 0.1 * grad[used]
    state[1, used] = 0.999 * state[1, used] + 0.001 * grad[used].square()
    mean, square = state[0] / (1 - 0.9**step), state[1] / (1 - 0.999**step)
    return used[:, None] * mean / (square.sqrt() + 0.01)


def _like_unsharded(device, kinds, optimizer, weighted, variable):
    sharder = Ours({"eps": 0.01} if optimizer == "adam" else None)
    run = Run(sharder, kinds, device, optimizer, weighted=weighted, means=not weighted)
    outputs, state = _unsharded(globals()[optimizer], weighted, variable)
    assert_close(run.train(STEPS, variable=variable), outputs, check_device=False, **CLOSE)
    assert_close(gathered(run.model.state_dict()), state, **CLOSE)


@pytest.mark.parametrize(
    ("kinds", "optimizer", "weighted", "variable"),
    [
        ("row_wise", "sgd", False, None),
        ("row_wise", "rowwise", False, None),
        ("row_wise", "rowwise", True, None),
        ("row_wise", "adam", False, None),
        ("column_wise", "adam", True, None),
        # TorchRec's own sharder also divides the sums of the other tables here.
        (WITH_ROWS, "sgd", False, None),
        (WITH_ROWS, "sgd", False, "by feature"),  # gloo gathers only equal sizes.
        (MIXED, "sgd", True, "by rank"),
        ("table_wise", "rowwise", False, "by rank"),
    ],
    ids=str,
)
def test_training_agrees_with_the_unsharded_model(ranks, kinds, optimizer, weighted, variable):
    ranks.run(_like_unsharded, kinds, optimizer, weighted, variable)


def _weighted_means(device):
    runs = [Run(Ours(), kind, device, weighted=True) for kind in ("row_wise", "table_wise")]
    assert_same_training(*runs)
    # Only the first output: on the CPU, FBGEMM's gradient leaves the division out.
    runs = [Run(kind(), "table_wise", device, weighted=True) for kind in (Ours, Stock)]
    assert_close(*(run.train([0]) for run in runs), **CLOSE)


def test_a_weighted_mean_does_not_depend_on_the_sharding(ranks):
    ranks.run(_weighted_means)


def _learned_weights(device, data_type):
    def gradient(sharder, **options):
        run = Run(sharder, "table_wise", device, "sgd", weighted=True, means=False, **options)
        features = batch_of(0, dist.get_rank(), device, weighted=True)
        # A module before the tables would compute them, on the rank that has the table.
        lookup = run.model.module.tables._lookups[0]
        leaves = []
        lookup.register_forward_pre_hook(
            lambda _, given: leaves.append(given[0].weights().requires_grad_())
        )
        (run.model(features)[0] * 1e-8).backward()
        return leaves[0].grad * 1e8

    tolerance = CLOSE if data_type == "FP32" else {"rtol": 0, "atol": 2e-3}
    ours = gradient(Ours(), data_type=torchrec.DataType[data_type])
    assert_close(ours, gradient(Stock()), **tolerance)


@pytest.mark.parametrize("data_type", ["FP32", "FP16"])
def test_the_weights_of_ids_get_their_gradient(ranks, data_type):
    ranks.run(_learned_weights, data_type)


def _half(device, data_type):
    def run_of(**options):
        run = Run(Ours({"eps": 1e-20}), "column_wise", device, **options)
        # float16 would hold zero for these gradients.
        loss, pooled = run.model(batch_of(0, dist.get_rank(), device))
        (loss * 1e-8).backward()
        return pooled, gathered(run.model.state_dict())

    (pooled, state), (exact, exact_state) = run_of(data_type=torchrec.DataType[data_type]), run_of()
    eps = torch.finfo(state["tables.embedding_bags.users.weight"].dtype).eps
    assert eps > 1e-4
    assert_close(pooled, exact, rtol=eps, atol=eps)
    assert_close(state, exact_state, rtol=2 * eps, atol=2 * eps, check_dtype=False)


@pytest.mark.parametrize("data_type", ["FP16", "BF16"])
def test_half_tables_give_float32_and_keep_tiny_gradients(ranks, data_type):
    ranks.run(_half, data_type)


def _output_options(device):
    options = {"output_dtype": SparseType.BF16, "gradient_clipping": True, "max_gradient": 2**-10}
    run = Run(Ours(options), "table_wise", device, "sgd")
    features = batch_of(0, dist.get_rank(), device)
    pooled = run.model.module.tables(features).values()
    assert pooled.dtype == torch.bfloat16
    pooled.sum().backward()
    users = torch.cat(
        [batch_of(0, r, "cpu")["user"].values() for r in range(dist.get_world_size())]
    )
    key = "tables.embedding_bags.users.weight"
    expected = initial_state()[key] - 0.1 * 2**-10 * users.bincount(minlength=50)[:, None]
    assert_close(gathered(run.model.state_dict())[key], expected, rtol=0, atol=1e-7)


def test_output_dtype_and_gradient_clipping(ranks):
    ranks.run(_output_options)


def _repeats(device):
    kinds = ["column_wise", "row_wise", "data_parallel", "table_wise"]
    runs = [Run(Ours(), kinds, device, data_type=torchrec.DataType.FP16) for _ in range(2)]
    assert_close(*(run.train(STEPS) for run in runs), rtol=0, atol=0)
    assert_close(*(gathered(run.state()) for run in runs), rtol=0, atol=0)


def test_two_runs_give_the_same_bits(ranks):
    ranks.run(_repeats)


def _by_hand(device, kernel):
    size = dist.get_world_size()

    def plan_with(kernel):
        def plan(model):
            ways = {name: sharding_plan.table_wise(0) for name in TABLES}
            ways["goods"] = sharding_plan.column_wise([rank % size for rank in (1, 0, 1, 1)])
            tables = sharding_plan.construct_module_sharding_plan(
                model.tables, ways, Ours(), size, size, device
            )
            for sharding in tables.values():
                sharding.compute_kernel = kernel
            return ShardingPlan({"tables": tables})

        return plan

    ours = Run(Ours(), None, device, "sgd", plan_with(kernel))
    assert_same_training(ours, Run(Stock(), None, device, "sgd", plan_with("fused")))


@pytest.mark.parametrize("kernel", ["fused", "dense", "customized_kernel"])
def test_a_plan_by_hand_with_several_shards_of_a_table_on_a_rank(ranks, kernel):
    ranks.run(_by_hand, kernel)


def _save(device, sharder, kinds, optimizer, folder):
    run = Run(globals()[sharder](), kinds, device, optimizer)
    run.train(range(2))
    checkpoint.save(run.state(), checkpoint_id=folder / "checkpoint")
    state = gathered(run.state())
    if dist.get_rank() == 0:
        torch.save(state, folder / "whole.pt")
    dist.barrier()


def _resume(device, sharder, kinds, optimizer, folder):
    runs = [Run(kind(), kinds, device, optimizer) for kind in (globals()[sharder], Stock)]
    for run in runs:
        state = run.state()
        checkpoint.load(state, checkpoint_id=folder / "checkpoint")
        run.model.load_state_dict(state["model"])
        run.optimizer.load_state_dict(state["optimizer"])
    assert_close(gathered(runs[0].state()), torch.load(folder / "whole.pt"), rtol=0, atol=0)
    assert_same_training(*runs)


@pytest.fixture(scope="module")
def one_rank():
    group = Ranks("cpu", 1)
    yield group
    group.stop()


@pytest.mark.parametrize("optimizer", ["adagrad", "rowwise"])
@pytest.mark.parametrize(("saver", "loader"), [("Stock", "Ours"), ("Ours", "Stock")])
def test_checkpoints_move_between_sharders_and_rank_counts(
    ranks, one_rank, saver, loader, optimizer, tmp_path
):
    ranks.run(_save, saver, MIXED, optimizer, tmp_path)
    ranks.run(_resume, loader, MIXED, optimizer, tmp_path)
    if ranks.device == "cpu":
        one_rank.run(_resume, loader, MIXED, optimizer, tmp_path)
        one_rank.run(_save, saver, MIXED, optimizer, tmp_path)
        ranks.run(_resume, loader, MIXED, optimizer, tmp_path)


def test_a_row_wise_checkpoint_resumes_table_wise_on_fbgemm(ranks, tmp_path):
    ranks.run(_save, "Ours", "row_wise", "rowwise", tmp_path)
    ranks.run(_resume, "Ours", "table_wise", "rowwise", tmp_path)


def _managed_collisions(device):
    place = torch.device(device, 0) if device == "cuda" else torch.device(device)
    config = torchrec.EmbeddingBagConfig(8, 4, "users", feature_names=["user"])
    policy = mc_modules.LRU_EvictionPolicy()
    remapper = mc_modules.MCHManagedCollisionModule(8, place, policy, eviction_interval=1)
    model = torch.nn.Sequential(
        ManagedCollisionEmbeddingBagCollection(
            torchrec.EmbeddingBagCollection([config], device=torch.device("meta")),
            mc_modules.ManagedCollisionCollection({"users": remapper}, [config]),
        )
    )
    ours = Ours({"optimizer": EmbOptimType.EXACT_ROWWISE_ADAGRAD})
    sharders = [ManagedCollisionEmbeddingBagCollectionSharder(ours)]
    planner = EmbeddingShardingPlanner(
        Topology(dist.get_world_size(), device),
        constraints={"users": ParameterConstraints(["row_wise"], ["fused"])},
    )
    plan = planner.plan(model, sharders)
    model = DistributedModelParallel(model, device=place, plan=plan, sharders=sharders)
    for step in range(6):
        ids = torch.tensor([1000 * step + dist.get_rank()], device=device)
        pooled, _ = model(torchrec.KeyedJaggedTensor(["user"], ids, lengths=torch.ones_like(ids)))
        pooled.values().sum().backward()
    (sums,) = gathered(model.fused_optimizer.state_dict()).values()
    # Every id is new, so no row has been updated twice since it was given out.
    assert sums.max() == dist.get_world_size() ** -2


def test_managed_collisions_reset_the_state_of_a_reused_row(ranks):
    ranks.run(_managed_collisions)


def _refusals_of_plans(device):
    model, sharder = Model(collection("meta")), Ours()
    plan = plan_of(model, sharder, "table_wise", device)
    plan.plan["tables"]["goods"].compute_kernel = "fused_uvm_caching"
    with pytest.raises(ValueError, match=r"'goods' asks for the compute kernel fused_uvm_caching"):
        Run(sharder, None, device, plan=lambda _: plan)
    for optimizer, why in (("sgd", "fused_uvm_caching"), ("adam", "second moments")):
        sharded = Run(sharder, "table_wise", device, optimizer).model.module.tables
        with pytest.raises(ValueError, match=why):
            sharder.reshard(sharded, plan.plan["tables"], None)
    with pytest.raises(ValueError, match="2D sharding"):
        sharder.shard(
            model.tables,
            plan.plan["tables"],
            object.__new__(torchrec.distributed.types.ShardingEnv2D),
        )


def test_a_placement_that_we_lack_is_refused_in_any_plan(ranks):
    ranks.run(_refusals_of_plans)


def _benchmark(device):
    toy = Workload("toy", [50, 9], 8, 16, [(1, 1), (3, 3)])
    for set_up in (sharded.whole_step, sharded.tables_step):
        set_up(toy, torch.device(device)).check()


@ONE_WORKER
def test_the_benchmark_compares_equal_models(one_rank):
    one_rank.run(_benchmark)


def test_the_example_learns_under_torchrun(device):
    ranks = "1" if device == "cuda" else "2"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", ranks]
    here = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    example = ["-m", "examples.torchrec_dlrm", "--tiny", "--device", device]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    printed = subprocess.check_output([*torchrun, *here, *example], env=loopback, text=True)
    first, last = map(float, re.search(r"from (\S+) to (\S+)", printed).groups())
    assert last < 0.8 * first
