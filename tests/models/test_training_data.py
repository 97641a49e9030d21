import numpy as np
import pandas as pd
import pytest
import torch

from orchard_core.errors import InputError
from orchard_fusion.pairing import recorded_quantities, weather_pool
from orchard_models.examples import Example
from orchard_models.spec import LESION
from orchard_models.training.augment import draw_augmented, graft
from orchard_models.training.batches import TrainingSet, unfinished_masks
from orchard_models.training.windows import WindowSampler, draw_suited
from tests.models.papers import small_spec, tiny_photos, tiny_set

SPEC = small_spec("fusion")


def record(temp_c, humidity_pct, days=30):
    hours = pd.date_range("2025-05-01", periods=24 * days, freq="h", tz="UTC")
    night = hours.hour < 12
    return pd.DataFrame(
        {"air_temp_c": temp_c, "humidity_pct": np.where(night, humidity_pct, 55.0)}, hours
    )


def test_scab_is_paired_with_wet_weather_and_health_with_any():
    pool = weather_pool([record(16.0, 98.0), record(16.0, 60.0)], ["scab"])
    wet = np.nanmax(pool.windows[:, :, 1], axis=1) > 90
    torch.manual_seed(0)
    scab, healthy = (
        draw_suited(torch.from_numpy(pool.suitability), torch.full((500, 1), has_it)).numpy()
        for has_it in (1.0, 0.0)
    )
    assert wet[scab].mean() > 0.9
    assert 0.4 < wet[healthy].mean() < 0.6
    assert recorded_quantities(pool.windows) == ("air_temp_c", "humidity_pct")


def test_winter_and_short_records_give_no_windows():
    with pytest.raises(InputError, match="growing season"):
        weather_pool([record(-2.0, 98.0), record(16.0, 98.0, days=10)], ["scab"])


def test_a_photo_with_real_weather_never_gets_simulated_weather():
    pool = weather_pool([record(16.0, 98.0)], SPEC.diseases)
    own = np.full_like(pool.windows[0], 7.0)
    examples = [Example(own, "leaf", ()), Example(own, "leaf", (), window=own)]
    torch.manual_seed(0)
    sampler = WindowSampler(examples, SPEC, pool, torch.device("cpu"))
    drawn = sampler.draw(torch.tensor([0, 1] * 100), torch.zeros(200, 2))
    assert set(drawn[1::2][drawn[1::2].isfinite()].tolist()) == {7.0}
    assert 7.0 not in drawn[::2]
    assert 0.1 < drawn.isnan().flatten(1).all(1).float().mean() < 0.4


@pytest.mark.parametrize("seed", range(5))
def test_altered_photos_keep_masks_and_labels_in_step(seed):
    torch.manual_seed(seed)
    batch = draw_augmented(tiny_set(SPEC), 32, altered_share=1)
    assert batch.image.min() >= 0 and batch.image.max() <= 1
    assert (batch.lesion <= batch.outline + 1e-4).all()
    labelled, lesion_px = batch.known.amax(1) > 0, batch.lesion.sum((1, 2, 3))
    diseased = batch.diseases.amax(1) > 0
    assert (lesion_px[labelled & ~diseased] == 0).all()
    assert (lesion_px[labelled & diseased] > 0).all()


def test_unaltered_photos_move_with_their_masks_to_more_than_eight_views():
    torch.manual_seed(0)
    data = tiny_set(SPEC)
    data.images[:] = 255 * (data.masks[..., None] == LESION)
    data.weights[:] = torch.arange(len(data.weights)) == data.has_lesions.int().argmax()
    batches = [draw_augmented(data, 2, altered_share=0) for _ in range(20)]
    assert all(torch.equal(batch.image[:, :1], batch.lesion) for batch in batches)
    assert len({batch.lesion.numpy().tobytes() for batch in batches}) > 8


def test_grafted_lesions_bring_their_disease():
    torch.manual_seed(0)
    data = tiny_set(SPEC)
    grafted = graft(data.batch(torch.zeros(32, dtype=torch.long)), data)  # Row 0 is healthy.
    has_lesions = grafted.lesion.flatten(1).any(1)
    assert has_lesions.sum() > 10
    assert torch.equal(has_lesions, grafted.diseases.any(1))


def test_a_diseased_photo_with_a_nearly_empty_mask_is_not_trusted():
    examples = [Example(None, "leaf", diseases) for diseases in [("rust",)] * 3 + [()]]
    assert unfinished_masks(examples, [900, 300, 5, 0]) == [False, False, True, False]


@pytest.mark.parametrize("all_masks", [False, True])
def test_an_empty_mask_of_a_diseased_photo_teaches_only_when_asked_to(all_masks):
    photos = tiny_photos()
    photos.masks[1] = photos.masks[1].clip(max=1)
    data = TrainingSet(photos, SPEC, None, torch.device("cpu"), all_masks=all_masks)
    assert (data.batch(torch.tensor([1, 2])).lesion_trust > 0).tolist() == [all_masks, True]
