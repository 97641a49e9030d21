import numpy as np
import pytest
import torch
from msgspec.structs import replace

from orchard_core.errors import InputError, UsageError
from orchard_fusion.drawn import draw_leaf
from orchard_models.networks.fusion import WEATHER_SHIFT_LIMIT, Fusion, FusionLarge
from orchard_models.networks.pruning import prune_hidden_channels
from orchard_models.runtime import DEFAULT_MODEL, Model
from orchard_models.spec import WINDOW_HOURS, WINDOW_QUANTITIES
from orchard_models.training import loop
from orchard_models.training.checkpoint import load_network, save_network
from orchard_models.training.loop import Plan, Trainer
from tests.models.papers import as_bytes, small_spec, tiny_set, trained

SHAPE = (WINDOW_HOURS, len(WINDOW_QUANTITIES))
GAS = WINDOW_QUANTITIES.index("gas_ppm")


def weather(seed):
    usual = np.array([16, 80, 1000, 15, 100, 0.2, 30], np.float32)
    return usual + np.random.default_rng(seed).normal(0, 4, SHAPE).astype(np.float32)


@pytest.fixture(scope="module")
def shipped():
    return Model(threads=1)


@pytest.fixture(scope="module")
def leaf(shipped):
    return draw_leaf("scab", 3, 8, shipped.spec.image_px)[0]


def logits(probabilities):
    return np.log(probabilities) - np.log1p(-probabilities.astype(float))


def test_the_shipped_files_stay_under_15_mb():
    assert sum(file.stat().st_size for file in DEFAULT_MODEL.parent.iterdir()) <= 15e6


def test_weather_moves_the_odds_within_a_limit_and_never_the_mask(shipped, leaf):
    alone, helped = shipped.predict(leaf), shipped.predict(leaf, weather(0))
    open_cases = (alone.diseases > 1e-5) & (alone.diseases < 0.9999)
    shift = np.abs(logits(helped.diseases) - logits(alone.diseases))[open_cases]
    assert 0.01 < shift.max() <= WEATHER_SHIFT_LIMIT + 0.02
    np.testing.assert_array_equal(helped.tissue, alone.tissue)


def test_a_quantity_without_a_training_record_changes_nothing(shipped, leaf):
    window, gassed, gas_alone = weather(1), weather(1), np.full(SHAPE, np.nan, np.float32)
    gassed[:, GAS] = gas_alone[:, GAS] = 9000
    for one, other in (window, gassed), (None, gas_alone):
        np.testing.assert_array_equal(
            shipped.predict(leaf, one).diseases, shipped.predict(leaf, other).diseases
        )


def test_attention_goes_only_to_days_with_readings(shipped, leaf):
    window = weather(2)
    window[: 10 * 24] = np.nan
    attention = shipped.predict(leaf, window).attention
    assert attention.sum() == pytest.approx(1, abs=1e-3)
    assert not attention[:10].any() and not attention[:, GAS].any()


def test_the_shipped_weights_are_those_of_the_shipped_model(shipped, leaf):
    network = load_network(DEFAULT_MODEL)
    image = torch.from_numpy(leaf).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        outputs = network(image, torch.from_numpy(weather(3))[None])
    served = shipped.predict(as_bytes(image[0]), weather(3))
    assert network.spec == shipped.spec
    np.testing.assert_allclose(served.diseases, outputs["diseases"][0].sigmoid(), atol=0.02)
    assert (served.tissue.argmax(0) == outputs["tissue"][0].argmax(0).numpy()).mean() > 0.995


def test_the_network_learns_a_tiny_set():
    network, batch = trained(Fusion, small_spec("fusion"), steps=200)
    with torch.no_grad():
        outputs = network(batch.image, batch.window)
    for logit, has_it in zip(outputs["diseases"].T, batch.diseases.T.bool(), strict=True):
        assert logit[has_it].min() > logit[~has_it].max()
    assert ((outputs["tissue"].argmax(1) == 2) == batch.lesion[:, 0].bool()).float().mean() > 0.92


def test_the_large_form_attends_to_image_and_weather_in_all_four_stages():
    spec = replace(small_spec("fusion-large"), trained_quantities=WINDOW_QUANTITIES)
    network = FusionLarge(spec)
    outputs = network(torch.rand(2, 3, 64, 64), torch.from_numpy(np.stack([weather(0)] * 2)))
    outputs["diseases"].sum().backward()
    for own, cross in zip(network.self_attention, network.cross_attention, strict=True):
        assert own[0].attention.out.weight.grad.any() and cross.attention.key.weight.grad.any()
    assert len(network.cross_attention) == 4


def test_pruning_drops_the_channels_that_matter_least():
    network, image = Fusion(small_spec("fusion")).eval(), torch.rand(1, 3, 64, 64)
    window = torch.full((1, *SHAPE), torch.nan)
    with torch.no_grad():
        for name, values in network.named_parameters():
            if name.endswith(("pw_proj.conv.weight", "mlp.3.weight")):
                values[:, 1::4] = values[:, 2::4] = values[:, 3::4] = 0
        before, size = network(image, window), sum(p.numel() for p in network.parameters())
        prune_hidden_channels(network, 0.5)
        after = network(image, window)
    assert sum(p.numel() for p in network.parameters()) < 0.8 * size
    torch.testing.assert_close(after["diseases"], before["diseases"], atol=1e-4, rtol=0)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(loop, "REPORT_EVERY_S", 0)
    spec, state = small_spec("fusion"), tmp_path / "run.unfinished"

    def trainer(seed, spec=spec):
        torch.manual_seed(seed)
        return Trainer(Fusion(spec), tiny_set(spec), Plan(steps=6, batch_size=4))

    def interrupt(_share, step, _losses):
        if step == 4:
            raise KeyboardInterrupt

    whole, resumed = trainer(0), trainer(1)
    whole.run()
    with pytest.raises(KeyboardInterrupt):
        trainer(0).run(interrupt, state)
    resumed.run(state_file=state)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    with pytest.raises(UsageError, match="another kind of run"):
        trainer(0, small_spec("fusion", shallow=True)).run(state_file=state)


def test_files_that_are_no_model_or_a_newer_one_are_named(tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(InputError, match=r"notes\.onnx is no Orchardwatch model"):
        Model(tmp_path / "notes.onnx")
    save_network(Fusion(replace(small_spec("fusion"), format_version=99)), tmp_path / "new.onnx")
    with pytest.raises(InputError, match="newer Orchardwatch"):
        load_network(tmp_path / "new.onnx")
