"""Paints the symptoms that public photos lack: late scab, late rust and yellowed leaves."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from orchard_models.spec import ORGANS
from orchard_models.training.batches import Batch
from orchard_models.training.imaging import (
    blur,
    chance,
    clouds,
    log_uniform,
    mean_within,
    per_photo,
    shrink_and_grow,
    uniform,
)

Colour = tuple[float, float, float]


class Look(NamedTuple):
    """Each part of a lesion takes a random mix of its colours."""

    halo: tuple[Colour, ...]
    body: tuple[Colour, ...]
    centre: tuple[Colour, ...]
    halo_opacity: float
    feathering: float  # How ragged the edge is.
    lowest_cut: float  # Lower gives larger lesions that run together.


LOOKS = {
    "scab": Look(
        halo=((0.62, 0.64, 0.18), (0.40, 0.42, 0.16), (0.75, 0.70, 0.20)),
        body=((0.13, 0.12, 0.08), (0.29, 0.27, 0.12), (0.32, 0.21, 0.12), (0.3, 0.29, 0.27)),
        centre=((0.10, 0.09, 0.08), (0.30, 0.22, 0.14), (0.34, 0.31, 0.24)),
        halo_opacity=0.5,
        feathering=0.6,
        lowest_cut=0.4,
    ),
    "rust": Look(
        halo=((0.88, 0.80, 0.18), (0.70, 0.14, 0.10), (0.80, 0.78, 0.25), (0.90, 0.55, 0.10)),
        body=((0.93, 0.55, 0.08), (0.90, 0.72, 0.14), (0.78, 0.30, 0.08), (0.80, 0.58, 0.25)),
        centre=((0.85, 0.42, 0.06), (0.42, 0.20, 0.08), (0.62, 0.36, 0.12), (0.50, 0.10, 0.08)),
        halo_opacity=1.0,
        feathering=0.1,
        lowest_cut=1.3,
    ),
}
YELLOWS = ((0.80, 0.74, 0.18), (0.62, 0.68, 0.18), (0.82, 0.64, 0.16))
OWN_SHARE = 0.2  # Of the leaves with that disease alone.
HEALTHY_SHARE = 0.08  # Of the healthy leaves.


def paint_late_stages(batch: Batch, diseases: tuple[str, ...]) -> None:
    outlined = (batch.organ == ORGANS.index("leaf")) & (batch.outline_trust > 0)
    leaves = per_photo(outlined * batch.known.amin(1))
    batch.alter(leaves * chance(leaves, 0.15), _yellow)
    for column, name in enumerate(diseases):
        if name in LOOKS:
            count, has_it = batch.diseases.sum(1), batch.diseases[:, column]
            share = per_photo((count == 0) * HEALTHY_SHARE + (count == 1) * has_it * OWN_SHARE)
            paint = partial(_paint, disease=column, look=LOOKS[name])
            batch.alter(leaves * (uniform(leaves) < share), paint)


def _mix(like: Tensor, colours: tuple[Colour, ...]) -> Tensor:
    shares = (3 * torch.randn(len(like), len(colours), device=like.device)).softmax(1)
    return (shares @ torch.tensor(colours).to(like.device, non_blocking=True))[:, :, None, None]


def _relief(batch: Batch) -> Tensor:
    """Brightness about the leaf's mean, so that veins and shading show through the paint."""
    grey = batch.image.mean(1, keepdim=True)
    return (grey / mean_within(grey, batch.outline)).clamp(0.3, 1.6)


def _yellow(batch: Batch) -> Batch:
    """A healthy leaf may be pale; only a diseased one turns fully yellow."""
    amount = 0.4 + 0.6 * per_photo(batch.diseases.amax(1))
    patches = (clouds(batch.outline, 5) + uniform(amount, -1, 2)).sigmoid()
    opacity = blur(batch.outline - batch.lesion, 5) * patches * amount
    yellow = _mix(amount, YELLOWS) * _relief(batch)
    return replace(batch, image=torch.lerp(batch.image, yellow, opacity))


def _paint(batch: Batch, disease: int, look: Look) -> Batch:
    has_it = per_photo(batch.diseases[:, disease])
    canvas = batch.outline
    bumps = torch.lerp(clouds(canvas, 14), clouds(canvas, 30), chance(canvas, 0.45))
    rounded = blur(shrink_and_grow(bumps, 4), 7) * 1.25 + 0.3 * clouds(canvas, 4)
    height = rounded - uniform(canvas, look.lowest_cut, 2.0)
    # On a leaf that has the disease, half the time its own lesions are aged instead.
    own = 1.5 * blur(batch.lesion, 7) - 0.6
    height = torch.lerp(height, own, has_it * chance(canvas, 0.5)) - 9 * (1 - blur(canvas, 3))
    speckle = 0.7 * clouds(canvas, 128) + 0.6 * clouds(canvas, 56)
    ragged = height + speckle * look.feathering * uniform(canvas, 0.2, 1)
    body = (ragged * log_uniform(canvas, 2.5, 12)).sigmoid()
    lesion = (blur(body, 3) > 0.5) * canvas
    chosen = per_photo(lesion.sum((1, 2, 3)) > 60)
    relief = _relief(batch) ** 0.7 * (1 + speckle * uniform(canvas, 0.04, 0.2))
    layers = (
        (look.halo, ((height + 0.3) * 7).sigmoid() * uniform(canvas) * look.halo_opacity),
        (look.body, body * (uniform(canvas, 0.55, 1) + 0.15 * clouds(canvas, 20)).clamp(0.3, 1)),
        (look.centre, ((height + 0.2 * speckle - 0.5) * 7).sigmoid() * uniform(canvas)),
    )
    image = batch.image
    for colours, opacity in layers:
        image = torch.lerp(image, _mix(canvas, colours) * relief, opacity * chosen)
    diseases, owners = batch.diseases.clone(), batch.owners.clone()
    diseases[:, disease] = diseases[:, disease].maximum(chosen.flatten())
    owners[:, disease] = owners[:, disease].maximum(chosen[:, 0])
    return replace(
        batch,
        image=image.clamp(0, 1),
        lesion=batch.lesion.maximum(lesion * chosen),
        diseases=diseases,
        owners=owners,
        severity_rank=batch.severity_rank * (1 - chosen.flatten()),
    )
