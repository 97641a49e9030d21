"""EDIT's mechanisms, by their behaviour."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from orchard_core.errors import UsageError
from orchard_fusion.examiner import Examiner
from orchard_models.networks import edit
from orchard_models.networks.edit import AlignedDecoder, Edit
from orchard_models.networks.registry import build_network
from orchard_models.spec import ModelSpec
from orchard_models.training.export import export_network
from orchard_models.training.grad_cam import grad_cam
from orchard_models.training.losses import findings
from tests.models.papers import SIDE_PX, as_bytes, small_spec, trained


@pytest.fixture(scope="module")
def learnt():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edit, "DEPTH", 2)
        return trained(Edit, small_spec("edit"), 120)


def test_it_has_the_papers_size_and_no_class_token_among_the_patches():
    network = build_network(ModelSpec("edit", tuple("abcdefghijk"), {}))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(5.6e6, rel=0.02)
    assert network.encoder.cls_token is None
    assert network.encoder.pos_embed.shape == (1, 256, 192)


def test_each_decoder_layer_reads_its_own_encoder_layer():
    network, made, read = Edit(small_spec("edit")), [], []
    for block, norm in zip(network.encoder.blocks, network.decoder.patch_norms, strict=True):
        block.register_forward_hook(lambda _, __, output: made.append(output))
        norm.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    network(torch.rand(1, 3, SIDE_PX, SIDE_PX), None)
    assert len(read) == 12
    assert all(map(torch.equal, made, read))


def test_every_layer_sways_the_class_token():
    layers = [torch.randn(1, 16, 192, requires_grad=True) for _ in range(4)]
    AlignedDecoder(4, 4.0)(layers).square().sum().backward()
    assert all(layer.grad.abs().max() > 1e-4 for layer in layers)


@pytest.mark.parametrize(
    ("share_done", "training", "per_cell"), [(0.1, True, 2), (0.9, True, 4), (0.1, False, 4)]
)
def test_only_early_training_thins_the_patches(share_done, training, per_cell):
    network, seen = Edit(small_spec("edit")).train(training), []
    network.encoder.blocks[0].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    network.set_progress(share_done)
    network(torch.rand(1, 3, SIDE_PX, SIDE_PX), None)
    assert len(seen[0][0].unique(dim=0)) == 4 * per_cell


@pytest.mark.parametrize("decoder", [True, False])
def test_a_teacher_is_compared_with_each_cells_own_patches(decoder):
    network = Edit(small_spec("edit", decoder=decoder))
    image = torch.rand(2, 3, SIDE_PX, SIDE_PX)
    by_cell, by_patch = (network.train(mode)(image, None)["patches"] for mode in (True, False))
    assert torch.allclose(by_cell, torch.nn.functional.avg_pool2d(by_patch, 2), atol=1e-4)


def test_a_larger_scale_factor_sharpens_the_attention():
    def largest_share(factor):
        torch.manual_seed(0)
        attention = AlignedDecoder(1, factor).attention
        return attention.shares(torch.randn(8, 1, 192), torch.randn(8, 64, 192)).amax(-1).mean()

    assert largest_share(1) < largest_share(4) < largest_share(12)


@pytest.mark.parametrize("options", [{"scale_factor": 0}, {"scale": 4}, {"decoder": "maybe"}])
def test_a_wrong_setting_is_named(options):
    with pytest.raises(UsageError, match="edit takes the options scale_factor, decoder"):
        Edit(small_spec("edit", **options))


def test_without_its_decoder_it_is_deit_and_with_it_it_keeps_deits_patches(tmp_path):
    deit = timm.create_model("deit_tiny_patch16_224", img_size=SIDE_PX).eval()
    save_file(deit.state_dict(), tmp_path / "deit.safetensors")
    plain, network = Edit(small_spec("edit", decoder=False)), Edit(small_spec("edit"))
    for loaded in plain, network:
        loaded.load_pretrained(tmp_path / "deit.safetensors")
    image = torch.rand(1, 3, SIDE_PX, SIDE_PX)
    expected = deit.forward_features(plain.standardise(image))[:, 0]
    assert torch.allclose(plain(image, None)["embedding"], expected, atol=1e-5)
    assert torch.equal(network.encoder.pos_embed, deit.pos_embed[:, 1:])


def test_it_learns_a_tiny_set_and_smoothing_keeps_it_short_of_certainty(learnt):
    network, batch = learnt
    probabilities = findings(network(batch.image, None)).sigmoid()
    assert probabilities.argmax(1).tolist() == [0, 1, 2, 0, 1, 2]
    assert probabilities.max() < 0.99


def test_grad_cam_marks_the_half_that_holds_the_disease(learnt):
    network, batch = learnt
    picture = as_bytes(batch.image[0]).copy()
    picture[:, : SIDE_PX // 2] = as_bytes(batch.image[1])[:, : SIDE_PX // 2]
    disease, heat = grad_cam(network, picture)
    assert (disease, heat.shape, heat.max()) == ("rust", (SIDE_PX, SIDE_PX), 1)
    assert heat[:, : SIDE_PX // 2].mean() > 2 * heat[:, SIDE_PX // 2 :].mean()


def test_its_model_file_agrees_with_torch_and_gives_no_severity(learnt, tmp_path):
    network, batch = learnt
    export_network(network, tmp_path / "edit.onnx")
    examiner, picture = Examiner(tmp_path / "edit.onnx"), as_bytes(batch.image[1])
    expected = network(batch.image[1:2], None)["diseases"][0].sigmoid().detach()
    np.testing.assert_allclose(
        examiner.predict(picture, None, is_frame=True).diseases, expected, atol=2e-3
    )
    found, _ = examiner.examine(picture, None)
    assert (found.diseases[0].name, found.severity_pct, found.mask) == ("rust", None, None)
