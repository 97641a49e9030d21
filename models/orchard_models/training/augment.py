"""Makes training photos look like a stranger's, and parts each disease from its data set's look."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from orchard_models.spec import ORGANS, SEVERAL_DISEASES
from orchard_models.training.batches import Batch, TrainingSet
from orchard_models.training.imaging import (
    blur,
    box,
    chance,
    clouds,
    log_uniform,
    mean_within,
    other_camera,
    per_photo,
    resample,
    shrink_and_grow,
    uniform,
    view_grid,
)
from orchard_models.training.late_stages import paint_late_stages

NUDGE_PX = 12
VISIBLE_LESION_PX = 25
FOREIGN_LESION_BOOST = 6
LEAF, OTHER_PLANT = ORGANS.index("leaf"), ORGANS.index("other_plant")


@torch.no_grad()
def draw_augmented(data: TrainingSet, size: int, altered_share: float) -> Batch:
    """A batch of which `altered_share` is changed in earnest; the rest is flipped and shifted."""
    rows = data.draw(size)
    batch = data.batch(rows)
    altered = chance(batch.image, altered_share)
    batch.alter(altered, lambda part: _alter_in_earnest(part, data))
    batch.alter(1 - altered, lambda part: _nudge(_flip(part)))
    return replace(batch, window=data.windows.draw(rows, batch.diseases))


def _alter_in_earnest(batch: Batch, data: TrainingSet) -> Batch:
    paint_late_stages(batch, data.spec.diseases)
    batch.alter(chance(batch.image, 0.22), lambda part: graft(part, data))
    outlined = (batch.outline_trust > 0) & (batch.outline.mean((1, 2, 3)) > 0.03)
    swapped = chance(batch.image, 0.45) * per_photo(outlined)
    batch.alter(swapped, lambda part: reframe(part, (0.6, 1.7), backdrops(data, len(part))))
    batch.alter(1 - swapped, lambda part: reframe(part, (0.8, 1.9)))
    batch.alter(chance(batch.image, 0.1), cutout)
    strength = uniform(batch.image, 0.35, 1.25).clamp(max=1.05)
    return replace(batch, image=other_camera(batch.image, strength))


def _flip(batch: Batch) -> Batch:
    """One of the eight flips and right-angle turns, which resample nothing."""
    *flips, transposed = (torch.rand(3) < 0.5).tolist()
    axes = [axis for axis, flipped in zip((2, 3), flips, strict=True) if flipped]
    maps = {
        name: getattr(batch, name).flip(axes) for name in ("image", "outline", "lesion", "owners")
    }
    return replace(batch, **{name: m.mT if transposed else m for name, m in maps.items()})


def _nudge(batch: Batch) -> Batch:
    """A shift by whole pixels, so that a transformer can't learn a photo's patches by heart."""
    top, left = torch.randint(2 * NUDGE_PX + 1, (2,)).tolist()
    margins = NUDGE_PX - left, left - NUDGE_PX, NUDGE_PX - top, top - NUDGE_PX
    names = "image", "outline", "lesion"
    return replace(
        batch, **{n: functional.pad(getattr(batch, n), margins, mode="reflect") for n in names}
    )


def _area_px(region: Tensor) -> Tensor:
    return region.sum((1, 2, 3))


def graft(batch: Batch, data: TrainingSet) -> Batch:
    """CutMix: lay another photo's lesions, or a rectangle of it, on the same kind of organ.

    Apple leaves also get other plants' lesions, unlabelled, so that a strange lesion does not
    make a leaf "another plant".
    """
    givers = (data.diseases.sum(1) == 1) + FOREIGN_LESION_BOOST * (data.organ == OTHER_PLANT)
    donor = data.batch(data.draw(len(batch), data.has_lesions * givers))
    foreign = donor.organ == OTHER_PLANT
    grid = view_grid(batch.image, (0.9, 2.2))
    image, outline, lesion = _view(donor, grid)
    shape = torch.lerp(
        (3 * blur(lesion, 9)).clamp(max=1), box(image, 0.3, 0.6), chance(image, 0.25)
    )
    opacity = blur(shape * outline, 3) * batch.outline
    fits = (donor.organ.masked_fill(foreign, LEAF) == batch.organ) & (
        _area_px(lesion * opacity) > 2 * VISIBLE_LESION_PX
    )
    chosen = per_photo(fits & (batch.known.amin(1) > 0))
    opacity = opacity * chosen
    sound = outline.maximum(per_photo(foreign)) - lesion  # Other plants have no drawn outline.
    tone = mean_within(batch.image, batch.outline) / mean_within(image, sound)
    added = donor.diseases * chosen.view(-1, 1)
    known = batch.known * (1 - chosen.flatten() * foreign)[:, None]
    if SEVERAL_DISEASES in data.spec.diseases:  # Nobody judged whether the mix is "complex".
        known[:, data.spec.diseases.index(SEVERAL_DISEASES)] *= 1 - chosen.flatten()
    grafted_cells = (functional.avg_pool2d(lesion * opacity, 8) > 0.1).float()
    return replace(
        batch,
        image=torch.lerp(batch.image, (image * tone**0.7).clamp(0, 1), opacity),
        lesion=torch.lerp(batch.lesion, lesion, opacity),
        diseases=batch.diseases.maximum(added),
        known=known,
        owners=torch.lerp(batch.owners, donor.owners, grafted_cells),
        severity_rank=batch.severity_rank * (1 - chosen.flatten()),
    )


def backdrops(data: TrainingSet, size: int) -> Tensor:
    """Other plants and scenes, blurred foliage, and plain sheets that are often white."""
    among = (data.organ >= OTHER_PLANT) + 0.02 * (data.organ == LEAF)
    scenes = data.pixels(data.draw(size, among))
    scenes = torch.lerp(scenes, shrink_and_grow(scenes, 8), chance(scenes, 0.5))
    sheet = uniform(scenes) * log_uniform(scenes, 0.8, 1.25, channels=3) + 0.03 * clouds(scenes, 3)
    sheet = torch.lerp(sheet.clamp(0, 1), torch.ones_like(sheet), chance(scenes, 0.5))
    return torch.lerp(scenes, sheet, chance(scenes, 0.3))


def reframe(batch: Batch, zooms: tuple[float, float], backdrop: Tensor | None = None) -> Batch:
    """Another view of the photo or, given a backdrop, of its leaf or fruit on that."""
    grid = view_grid(batch.image, zooms)
    image, outline, lesion = _view(batch, grid)
    if backdrop is not None:
        unmirrored = (grid.abs().amax(-1) <= 1)[:, None]
        outline, lesion = outline * unmirrored, lesion * unmirrored
        image = torch.lerp(backdrop, image, blur(outline, 3))
    owners = resample(batch.owners, grid[:, 4::8, 4::8])
    return _with_lesion(replace(batch, image=image, outline=outline, owners=owners), lesion)


def cutout(batch: Batch) -> Batch:
    hole = box(batch.image, 0.1, 0.35)
    image = torch.lerp(batch.image, uniform(hole, channels=3) * chance(hole, 0.5), hole)
    covered = replace(batch, image=image, outline=batch.outline * (1 - hole))
    return _with_lesion(covered, batch.lesion * (1 - hole))


def _view(batch: Batch, grid: Tensor) -> list[Tensor]:
    layers = torch.cat([batch.image, batch.outline, batch.lesion], 1)
    return list(resample(layers, grid).split([3, 1, 1], dim=1))


def _with_lesion(batch: Batch, lesion: Tensor) -> Batch:
    """A photo whose lesions went out of sight no longer teaches its diseases."""
    lost = _area_px(lesion) < (0.3 * _area_px(batch.lesion)).clamp(max=VISIBLE_LESION_PX)
    return replace(batch, lesion=lesion, known=batch.known * ~lost[:, None])
