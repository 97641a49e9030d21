"""Losses for whichever outputs a network has. B photos, D diseases."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss

from orchard_models.networks.base import Outputs
from orchard_models.training.batches import Batch

TEMPERATURE = 2.0


def label_losses(outputs: Outputs, batch: Batch, smoothing: float) -> dict[str, Tensor]:
    losses = {}
    if "organ" in outputs:
        losses["organ"] = functional.cross_entropy(
            outputs["organ"], batch.organ, label_smoothing=smoothing
        )
    if "diseases" in outputs:
        losses["naming"] = naming_loss(findings(outputs), batch, smoothing)
    if "photo_findings" in outputs:
        from_photo = naming_loss(outputs["photo_findings"], batch, smoothing)
        losses["naming"] = (losses["naming"] + from_photo) / 2
    if "tissue" in outputs:
        losses["mask"] = 2.5 * mask_loss(outputs["tissue"], batch)
        losses["ranking"] = 0.2 * ranking_loss(outputs["tissue"], batch)
    if "coarse_tissue" in outputs:
        losses["coarse_mask"] = mask_loss(outputs["coarse_tissue"], batch)
    if "disease_maps" in outputs:
        losses["owners"] = 0.3 * owner_loss(outputs["disease_maps"], batch)
    return losses


def findings(outputs: Outputs) -> Tensor:
    """The logits of "healthy" and of each disease, (B, 1 + D)."""
    return torch.cat([outputs["healthy"][:, None], outputs["diseases"]], dim=1)


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)


def naming_loss(logits: Tensor, batch: Batch, smoothing: float) -> Tensor:
    """Each finding on its own, and, where there is just one, against the others."""
    labelled = batch.known.amax(1, keepdim=True)
    truth = torch.cat([1 - batch.diseases.amax(1, keepdim=True), batch.diseases], dim=1)
    known = torch.cat([labelled, batch.known], dim=1)
    smooth = truth * (1 - smoothing) + smoothing / truth.shape[1]
    each = binary_loss(logits, smooth, known, reduction="none").sum(1)
    against = functional.cross_entropy(logits, smooth, reduction="none") * (truth.sum(1) == 1)
    return _weighted_mean(0.5 * each + 0.5 * against, labelled[:, 0])


def _outline_and_lesion(tissue: Tensor) -> tuple[Tensor, Tensor]:
    """Logits (B, 1, H, W) of "is the organ" and of "if so, is a lesion"."""
    background, sound, lesion = tissue.contiguous().split(1, dim=1)
    return torch.logaddexp(sound, lesion) - background, lesion - sound


def mask_loss(tissue: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy of outline and lesions, and Dice of the lesions, by each mask's trust."""
    outline, lesion = _outline_and_lesion(tissue)
    outline_error = binary_loss(outline, batch.outline, reduction="none").mean((1, 2, 3))
    judged = batch.outline.maximum((batch.outline_trust == 0).view(-1, 1, 1, 1))
    lesion_error = binary_loss(lesion, batch.lesion, judged, reduction="none").mean((1, 2, 3))
    found = lesion.sigmoid() * judged
    both, total = (found * batch.lesion).sum((1, 2, 3)), (found + batch.lesion).sum((1, 2, 3))
    dice = 1 - (2 * both + 50) / (total + 50)
    return _weighted_mean(outline_error, batch.outline_trust) + _weighted_mean(
        4 * lesion_error + dice, batch.lesion_trust
    )


def ranking_loss(tissue: Tensor, batch: Batch) -> Tensor:
    """Of two graded photos with the same disease, the worse should show more lesion."""
    lesion = _outline_and_lesion(tissue[:, :, ::2, ::2])[1]
    outline = batch.outline[:, :, ::2, ::2]
    share = (lesion.sigmoid() * outline).sum((1, 2, 3)) / (outline.sum((1, 2, 3)) + 1)
    size, rank = (share + 1e-3).log(), batch.severity_rank
    alike = (batch.diseases[:, None] == batch.diseases).all(2)
    pairs = alike & (rank[:, None] > rank) & (rank > 0)
    return _weighted_mean(functional.relu(0.4 - (size[:, None] - size)), pairs.float())


def owner_loss(disease_maps: Tensor, batch: Batch) -> Tensor:
    """Each lesion belongs to one of the diseases that it may belong to."""
    allowed = (disease_maps.softmax(1) * batch.owners).sum(1)
    cells = functional.adaptive_max_pool2d(batch.lesion, allowed.shape[-1])[:, 0]
    return _weighted_mean(-(allowed + 1e-4).log(), cells * batch.owners.amax(1))


class Distillation(nn.Module):
    """Matches a teacher's answers and, through learnt projections, its features."""

    def __init__(self, student: Outputs, teacher: Outputs) -> None:
        super().__init__()
        self.projections = nn.ModuleDict(
            {
                name: nn.Linear(student[name].shape[1], teacher[name].shape[1])
                for name in ("embedding", "patches")
                if name in student
                and name in teacher
                # Equal shapes mean a trimmed copy of the teacher, which has its features already.
                and student[name].shape != teacher[name].shape
            }
        )

    def forward(self, student: Outputs, teacher: Outputs) -> dict[str, Tensor]:
        losses = {}
        if "diseases" in student and "diseases" in teacher:
            ours, theirs = (o.get("photo_findings", findings(o)) for o in (student, teacher))
            each = binary_loss(ours, theirs.sigmoid()) * ours.shape[1]
            losses["taught_names"] = 0.5 * each + _divergence(ours, theirs)
            losses["taught_organ"] = _divergence(student["organ"], teacher["organ"])
        if "tissue" in student and "tissue" in teacher:
            losses["taught_mask"] = 4 * _divergence(student["tissue"], teacher["tissue"])
        for name, project in self.projections.items():
            ours, theirs = student[name], teacher[name]
            if ours.ndim == 4:
                theirs = functional.adaptive_avg_pool2d(theirs, ours.shape[-1])
            ours, theirs = (grid.movedim(1, -1).flatten(0, -2) for grid in (ours, theirs))
            likeness = functional.cosine_similarity(project(ours), theirs - theirs.mean(0))
            losses[f"taught_{name}"] = 3 * (1 - likeness.mean())
        return losses


def _divergence(ours: Tensor, theirs: Tensor) -> Tensor:
    ours, theirs = ((logits / TEMPERATURE).log_softmax(1) for logits in (ours, theirs))
    return (theirs.exp() * (theirs - ours)).sum(1).mean() * TEMPERATURE**2
