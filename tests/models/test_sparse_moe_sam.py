"""Sparse-MoE-SAM's mechanisms, by their behaviour."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from safetensors.torch import save_file
from scipy import ndimage
from torch.nn import functional

from orchard_fusion.drawn import draw_leaf
from orchard_fusion.examiner import Examiner
from orchard_models.networks.sparse_moe_sam import EXPERT_NAMES, EXPERTS
from orchard_models.networks.sparse_moe_sam.attention import SparseAttention
from orchard_models.networks.sparse_moe_sam.decoder import (
    DISTANCE_REACH,
    DeformableConv,
    signed_distance,
)
from orchard_models.networks.sparse_moe_sam.experts import Mixture, Routing
from orchard_models.networks.sparse_moe_sam.network import SparseMoeMobile
from orchard_models.networks.sparse_moe_sam.pyramid import AtrousPyramid
from orchard_models.runtime import Model
from orchard_models.spec import LESION, Thresholds
from orchard_models.training import view_cache
from orchard_models.training.export import export_network
from orchard_models.training.loop import Plan, Trainer
from tests.models.papers import SIDE_PX, SmallSam, as_bytes, small_spec, tiny_set, trained

quick = settings(derandomize=True, max_examples=25, deadline=None)
MOBILE = "sparse-moe-sam-mobile"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module", params=["sparse-moe-sam", MOBILE])
def learnt(request):
    build = SparseMoeMobile if request.param == MOBILE else SmallSam
    return trained(build, small_spec(request.param), 50, learning_rate=0.01)


@quick
@given(st.floats(0.001, 1), st.booleans(), st.booleans())
def test_a_query_keeps_k_keys_even_among_ties(share, training, tied):
    attention = SparseAttention(8, 2, 16, share).train(training)
    weights = attention.weigh(torch.randn(5, 256) * (not tied))
    assert (weights > 0).sum(1).tolist() == [max(1, round(share * 256))] * 5
    assert torch.allclose(weights.sum(1), torch.ones(5))


def test_gumbel_noise_explores_in_training_only_and_cools():
    attention, scores = SparseAttention(8, 2, 16, 0.1), torch.randn(200, 256)
    best = scores >= scores.topk(26).values[:, -1:]
    assert torch.equal(attention.eval().weigh(scores) > 0, best)
    hot = (attention.train().weigh(scores) > 0)[best].float().mean()
    attention.temperature = 0.1
    assert hot < 0.6 < 0.85 < (attention.weigh(scores) > 0)[best].float().mean() < 1


def test_the_sparsity_loss_can_be_lowered_unlike_the_papers():
    attention, scores = SparseAttention(8, 2, 4, 0.5), torch.randn(9, 16, requires_grad=True)
    (of_l1_norm,) = torch.autograd.grad(attention.weigh(scores).abs().sum(), scores, None, True)
    (of_entropy,) = torch.autograd.grad(attention.entropy, scores)
    assert of_l1_norm.abs().max() < 1e-6 < 1e-3 < of_entropy.abs().max()


@pytest.mark.parametrize("names", EXPERTS.values())
def test_two_experts_serve_a_position_and_the_others_cannot_sway_it(names):
    mixture, grid = Mixture(8, names, 0.5), torch.randn(2, 8, 12, 12)
    for _ in range(20):
        mixture(grid)  # Settles the gate's statistics.
    before, routing = mixture.eval()(grid)
    assert ((routing.weights > 0).sum(1) == 2).all()
    assert torch.allclose(routing.weights.sum(1), torch.ones(2, 12, 12))
    mixture.experts[0].register_forward_hook(lambda _, __, output: output + 1e6)
    changed = (mixture(grid)[0] != before).any(1)
    assert torch.equal(changed, routing.weights[:, 0] > 0)
    assert 0.1 < changed.float().mean() < 0.9


def test_the_balance_loss_sees_a_starved_expert_and_feeds_it():
    logits = torch.tensor([0.1, 0.1, 0.0, 0.0]).view(1, 4, 1, 1).requires_grad_()
    starved = Routing(torch.tensor([0.5, 0.5, 0, 0]).view(1, 4, 1, 1), logits.softmax(1))
    even = Routing(torch.eye(2).repeat(2, 1).view(1, 4, 2, 1) / 2, logits.softmax(1))
    assert starved.imbalance().item() > even.imbalance().item() == pytest.approx(1)
    starved.imbalance().backward()
    assert logits.grad.flatten().sign().tolist() == [1, 1, -1, -1]


def test_the_pyramid_reaches_each_of_its_rates():
    pyramid = AtrousPyramid(8, 32, 0.1).eval()
    for branch, rate in zip(pyramid.branches, (1, 6, 12, 18), strict=True):
        grid = torch.randn(4, 8, 32, 32, requires_grad=True)
        branch(grid)[:, :, 0, 0].sum().backward()
        assert grid.grad.abs().sum((0, 1))[0].nonzero().flatten().tolist() == [0, rate]


@quick
@given(st.integers(0, 999))
def test_signed_distance_is_the_truncated_chessboard_distance(seed):
    inside = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(32, 32)), 2) > 0
    within, without = (ndimage.distance_transform_cdt(side) for side in (inside, ~inside))
    expected = ((within - without) / DISTANCE_REACH).clip(-1, 1)
    found = signed_distance(torch.tensor(inside).float()[None, None])
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-6)


def test_stage_two_follows_stage_ones_own_prediction():
    stage = SmallSam(small_spec("sparse-moe-sam")).fine.eval()
    coarse, low = torch.randn(1, 16, 16, 16), torch.randn(1, 32, 32, 32)
    one, other = (stage(coarse, 9 * torch.randn(1, 3, 16, 16), low)[0] for _ in range(2))
    assert (one - other).abs().max() > 1e-3


def test_deformable_taps_start_as_a_convolution_and_follow_their_offsets():
    layer, grid = DeformableConv(2, 8).eval(), torch.randn(1, 2, 8, 8)
    plain = layer.combine(functional.unfold(grid, 3, padding=1).view(1, 18, 8, 8))
    assert torch.allclose(layer(grid), plain, atol=1e-5)
    layer.offsets.bias.data[::2] = 1  # Every tap moves a cell to the right.
    assert torch.allclose(layer(grid)[..., :-1], plain[..., 1:], atol=1e-5)


def test_the_phases_decide_what_learns():
    network, image = SmallSam(small_spec("sparse-moe-sam")), torch.rand(2, 3, SIDE_PX, SIDE_PX)
    early, late = (block.attn.qkv.weight for block in network.encoder.pretrained.layers)

    def step(share_done):
        network.set_progress(share_done)
        statistics = network.narrow[1].running_mean.clone()
        outputs = network(image, None)
        outputs["tissue"].mean().backward()
        return network.own_losses(outputs), not statistics.equal(network.narrow[1].running_mean)

    assert step(0.0) == ({}, True)
    assert late.grad is None and network.fine.head[0].weight.grad.any()
    joint, _ = step(0.5)
    assert joint.keys() == {"sparsity", "balance"}
    assert late.grad.any() and early.grad is None
    last, statistics_moved = step(0.95)
    assert last["balance"] > 3 * joint["balance"] and not statistics_moved


def test_a_gate_that_drifts_in_the_last_phase_starves_no_expert():
    network, grid = SmallSam(small_spec("sparse-moe-sam")), torch.randn(4, 256, 8, 8)
    network.set_progress(0.95)
    with torch.no_grad():
        network.neck.gate[0].bias += 3
        for _ in range(20):
            network.neck(grid)
        _, routing = network.neck.eval()(grid)
    assert (routing.weights > 0).float().mean((0, 2, 3)).min() > 0.2


def test_frozen_layers_run_once_for_several_steps():
    spec, runs = small_spec("sparse-moe-sam"), []
    network = SmallSam(spec)
    network.encoder.pretrained.layers[0].register_forward_hook(lambda *_: runs.append(1))
    Trainer(network, tiny_set(spec), Plan(steps=2 * view_cache.USES, batch_size=2)).run()
    assert len(runs) == 2
    image = torch.rand(1, 3, SIDE_PX, SIDE_PX)
    cached = network.finish(image, network.encode_frozen(image))
    assert torch.equal(cached["tissue"], network(image, None)["tissue"])


def test_a_resumed_run_gets_the_same_cached_views():
    def views(steps):
        cache = view_cache.ViewCache(lambda: torch.rand(1).item(), batch_size=256, seed=1)
        return [(torch.manual_seed(step), cache.batch(step))[1] for step in steps]

    assert views(range(40))[25:] == views(range(25, 40))


def test_sams_position_tables_are_fitted_to_the_smaller_photo(tmp_path):
    network = SmallSam(small_spec("sparse-moe-sam"))
    state = network.encoder.pretrained.state_dict() | {
        "pos_embed": torch.ones(1, 64, 64, 64),
        "layers.0.attn.rel_pos_h": torch.arange(5.0)[:, None].repeat(1, 64),
        "layers.1.attn.rel_pos_h": torch.arange(127.0)[:, None].repeat(1, 64),
    }
    save_file({f"vision_encoder.{n}": t for n, t in state.items()}, tmp_path / "sam.safetensors")
    network.load_pretrained(tmp_path / "sam.safetensors")
    windowed, whole = (b.attn.rel_pos_h[:, 0].tolist() for b in network.encoder.pretrained.layers)
    assert windowed == [0, 0, 1, 2, 3, 4, 4]
    assert whole == pytest.approx([0, 21, 42, 63, 84, 105, 126])


def test_each_ablation_removes_its_part():
    network = SparseMoeMobile(small_spec(MOBILE, keep_share=1, experts=False, aspp=False))
    assert network.encoder.blocks[0].attn.kept_keys == 16
    assert not any(".gate." in name or "pyramid" in name for name in network.state_dict())
    assert network.eval()(torch.rand(1, 3, SIDE_PX, SIDE_PX), None).keys() == {"tissue"}


def test_it_learns_a_tiny_set_with_no_expert_unused(learnt):
    network, batch = learnt
    outputs = network(batch.image, None)
    found, truth = outputs["tissue"].argmax(1) == LESION, batch.lesion[:, 0] > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.6
    use = (outputs["routing"] > 0).float().mean((0, 2, 3))
    assert len(use) == len(EXPERT_NAMES) and use.min() > 0.1


def test_its_model_file_agrees_with_torch_and_the_default_model_names(learnt, tmp_path):
    network, batch = learnt
    export_network(network, tmp_path / "masks.onnx")
    picture, expected = as_bytes(batch.image[1]), network(batch.image[1:2], None)
    found = Examiner(tmp_path / "masks.onnx").predict(picture, None, is_frame=True)
    # Weights are stored in half precision, which flips a few of the hard choices.
    assert np.median(np.abs(found.tissue - expected["tissue"][0].detach().numpy())) < 0.01
    assert (found.tissue.argmax(0) == expected["tissue"][0].argmax(0).numpy()).mean() > 0.995
    assert ((found.routing > 0) == (expected["routing"][0] > 0).numpy()).mean() > 0.99
    assert len(found.diseases) == len(Model().spec.diseases)


def test_its_own_threshold_cuts_the_mask(learnt, tmp_path, monkeypatch):
    network, _ = learnt
    monkeypatch.setattr(network, "spec", replace(network.spec, thresholds=Thresholds(lesion=1e-30)))
    export_network(network, tmp_path / "masks.onnx")
    found, _ = Examiner(tmp_path / "masks.onnx").examine(draw_leaf("rust", 1, 10)[0], None)
    assert found.severity_pct == 100
