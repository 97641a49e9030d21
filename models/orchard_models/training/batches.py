"""Holds the training photos on the device and draws batches. B photos, D diseases."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from orchard_models.examples import MASK_TRUST, SEVERITY_RANKS, Example, Photos, WeatherPool
from orchard_models.spec import LESION, ORGANS, SOUND, ModelSpec
from orchard_models.training.windows import WindowSampler

TRUE_MASK_BOOST = 1.7
UNFINISHED_SHARE = 0.1


@dataclass
class Batch:
    image: Tensor  # (B, 3, H, W) in 0..1.
    outline: Tensor  # (B, 1, H, W) in 0..1: the leaf or fruit, with its lesions.
    lesion: Tensor  # (B, 1, H, W) in 0..1.
    organ: Tensor  # (B,) index into ORGANS.
    diseases: Tensor  # (B, D) in 0..1.
    known: Tensor  # (B, D): 0 where a label must not be trained on.
    outline_trust: Tensor  # (B,): 0 without a mask.
    lesion_trust: Tensor  # (B,)
    severity_rank: Tensor  # (B,): 0 when not graded.
    owners: Tensor  # (B, D, H / 8, W / 8): the diseases that a lesion there may belong to.
    window: Tensor  # (B, hours, quantities)
    frozen: Tensor | None = None  # The cached output of the learner's frozen layers.

    def __len__(self) -> int:
        return len(self.image)

    def alter(self, chosen: Tensor, change: "Callable[[Batch], Batch]") -> None:
        """Apply a change, in place, to the photos that `chosen` marks; the others cost nothing."""
        rows = chosen.flatten().nonzero()[:, 0]
        if len(rows):
            whole = {name: values for name, values in vars(self).items() if values is not None}
            part = Batch(**{name: values[rows] for name, values in whole.items()})
            changed = change(part)
            for name, values in whole.items():
                values[rows] = getattr(changed, name)


def sampling_weights(examples: list[Example]) -> list[float]:
    """Small sources and rare diseases come up more often than their share, but not equally.

    A mix of diseases counts as its commonest: favouring rare mixes teaches surplus names.
    """
    groups = [[(e.source, e.organ, name) for name in e.diseases or (None,)] for e in examples]
    by_source, by_group = Counter(e.source for e in examples), Counter(chain(*groups))
    return [
        (by_source[e.source] * max(by_group[group] for group in own)) ** -0.15
        * (TRUE_MASK_BOOST if e.mask is not None and e.mask_by == "authors" else 1)
        for e, own in zip(examples, groups, strict=True)
    ]


def unfinished_masks(examples: list[Example], lesion_px: list[int]) -> list[bool]:
    """Diseased photos with a tenth of the lesion area of their like: nobody drew the rest.

    Training on those would teach the model to overlook plain lesions.
    """
    areas = defaultdict(list)
    for example, area in zip(examples, lesion_px, strict=True):
        areas[example.source, example.diseases].append(area)
    usual = {group: fmean(values) for group, values in areas.items()}
    return [
        bool(e.diseases) and area < UNFINISHED_SHARE * usual[e.source, e.diseases]
        for e, area in zip(examples, lesion_px, strict=True)
    ]


class TrainingSet:
    def __init__(
        self,
        photos: Photos,
        spec: ModelSpec,
        weather: WeatherPool | None,
        device: torch.device,
        *,
        all_masks: bool = False,
    ) -> None:
        examples = list(photos.examples)

        def column(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(np.asarray(values), dtype=dtype, device=device)

        self.spec = spec
        self.device = device
        self.images = column(photos.images, torch.uint8)
        self.masks = column(photos.masks, torch.uint8)
        self.organ = column([ORGANS.index(e.organ) for e in examples], torch.long)
        self.diseases = column([[d in (e.diseases or ()) for d in spec.diseases] for e in examples])
        self.labelled = column(
            [e.diseases is not None and e.organ in ("leaf", "fruit") for e in examples]
        )
        self.trust = column([(0, 0) if e.mask is None else MASK_TRUST[e.mask_by] for e in examples])
        self.severity_rank = column([SEVERITY_RANKS.get(e.severity_label, 0) for e in examples])
        lesion_px = [int(np.count_nonzero(mask >= LESION)) for mask in photos.masks]
        if not all_masks:
            self.trust[:, 1] *= 1 - column(unfinished_masks(examples, lesion_px))
        self.has_lesions = column(lesion_px, torch.bool) & (self.trust[:, 1] > 0)
        self.weights = column(sampling_weights(examples))
        self.windows = WindowSampler(examples, spec, weather, device)

    def draw(self, size: int, among: Tensor | None = None) -> Tensor:
        """Random rows; `among` (N,) weighs or excludes them. Where it excludes all, any will do."""
        weights = self.weights if among is None else self.weights * (among + 1e-12)
        return torch.multinomial(weights, size, replacement=True)

    def pixels(self, rows: Tensor) -> Tensor:
        return self.images[rows].permute(0, 3, 1, 2).contiguous() / 255

    def batch(self, rows: Tensor) -> Batch:
        """These rows as they are, with no weather yet."""
        masks, diseases = self.masks[rows, None], self.diseases[rows]
        cells = self.spec.image_px // 8
        return Batch(
            image=self.pixels(rows),
            outline=(masks >= SOUND).float(),
            lesion=(masks >= LESION).float(),
            organ=self.organ[rows],
            diseases=diseases,
            known=self.labelled[rows, None].repeat(1, diseases.shape[1]),
            outline_trust=self.trust[rows, 0],
            lesion_trust=self.trust[rows, 1],
            severity_rank=self.severity_rank[rows],
            owners=diseases[:, :, None, None].repeat(1, 1, cells, cells),
            window=self.windows.empty.repeat(len(rows), 1, 1),
        )
