import numpy as np
import pytest

from orchard_models.inpainting.runtime import DEFAULT_INPAINTER, Inpainter
from tests.fusion.films import Fruit

SKIN = Fruit(1, lesions=0).skin[100:170, :90].clip(0, 255).astype(np.uint8)
HOLE = np.zeros(SKIN.shape[:2], bool)
HOLE[24:44, 30:54] = True


def test_the_shipped_weights_fill_a_hole_without_seeing_into_it():
    assert DEFAULT_INPAINTER.stat().st_size < 3_000_000
    filled = Inpainter().fill(SKIN, HOLE)
    np.testing.assert_array_equal(filled, Inpainter().fill(SKIN * ~HOLE[..., None], HOLE))
    np.testing.assert_array_equal(filled[~HOLE], SKIN[~HOLE])
    flat_error = np.abs(SKIN[HOLE] - SKIN[~HOLE].mean(axis=0)).mean()
    assert np.abs(filled[HOLE].astype(int) - SKIN[HOLE]).mean() < flat_error


def test_the_denoising_loss_teaches_the_network():
    torch = pytest.importorskip("torch")
    from orchard_models.inpainting.network import Denoiser
    from orchard_models.inpainting.training import denoising_loss, draw_known, draw_patches

    torch.manual_seed(0)
    photos = torch.from_numpy(SKIN).permute(2, 0, 1)[None]
    patches = draw_patches(photos, torch.zeros(1, 1, 2), 4)
    known, network = draw_known(4, patches.device), Denoiser((8, 8, 8))
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-3), []
    for _ in range(25):
        torch.manual_seed(1)
        optimiser.zero_grad()
        losses.append(denoising_loss(network, patches, known))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.8 * losses[0]
