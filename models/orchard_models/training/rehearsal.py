"""Learning from a few photos without forgetting the many that are not at hand.

The fusion network keeps the features of some training photos, with its answers to them. In a
rehearsal run the features stay fixed, so those stay valid, and the last layer must both fit the
new photos and repeat the remembered answers. M remembered photos, D diseases.
"""

import torch
from torch import Tensor
from torch.nn import functional

from orchard_models.networks.base import Network, Outputs
from orchard_models.networks.fusion import Fusion
from orchard_models.training.augment import draw_augmented
from orchard_models.training.batches import Batch, TrainingSet
from orchard_models.training.loop import Plan, Trainer, run_network

MOST_REMEMBERED = 3000
VIEWS_PER_PHOTO = 4
REHEARSAL_WEIGHT = 12.0  # The remembered photos stand for a set far larger than the new one.

Memory = dict[str, Tensor]


@torch.no_grad()
def remember(network: Fusion, data: TrainingSet) -> Memory:
    """Adds views of these photos to the network's memory, at the cost of older ones."""
    room = MOST_REMEMBERED // 4 if network.memory else MOST_REMEMBERED
    count, parts = min(room, VIEWS_PER_PHOTO * len(data.images)), []
    network.eval()
    for start in range(0, count, 32):
        outputs = run_network(network, draw_augmented(data, min(32, count - start), 0.5))
        embedding, logits = outputs["embedding"], outputs["photo_findings"]
        parts.append(
            {
                "embedding": embedding,
                "from_queries": logits - network.read_embedding(embedding),
                "findings": logits.sigmoid(),
                "organ": outputs["organ"].softmax(1),
            }
        )
    parts += [_recalled(network, data.device)] if network.memory else []
    return {
        name: torch.cat([part[name] for part in parts])[:MOST_REMEMBERED].cpu() for name in parts[0]
    }


def _recalled(network: Fusion, device: torch.device) -> Memory:
    """No remembered photo shows a disease that was added since."""
    memory = {name: values.to(device, torch.float32) for name, values in network.memory.items()}
    for name in "from_queries", "findings":
        added = 1 + len(network.spec.diseases) - memory[name].shape[1]
        memory[name] = functional.pad(memory[name], (0, added))
    return memory


class Rehearser(Trainer):
    """Trains the last layers and the attention to weather; the rest of the network stays."""

    default_steps = 300

    def __init__(
        self, network: Network, data: TrainingSet, plan: Plan, teacher: Network | None = None
    ) -> None:
        super().__init__(network, data, plan, teacher)
        assert isinstance(network, Fusion)
        self._fusion = network
        self._memory = _recalled(network, data.device)
        with torch.no_grad():  # A new disease is told by the embedding; its query is untrained.
            network.findings["query_weight"][network.memory["findings"].shape[1] :] = 0

    def rate_scale(self, parameter_name: str) -> float:
        if parameter_name.startswith(("findings.embedding_weight", "findings.bias", "organ_head")):
            return 1.5
        is_cross = parameter_name.startswith("cross_attention") and ".attention." in parameter_name
        return 0.1 * (is_cross or parameter_name.startswith("sensor_tokens"))

    def enter_training_mode(self) -> None:
        self.learners.eval()  # Batch statistics would move the features.
        self._fusion.dropout.train()

    def losses(self, outputs: Outputs, batch: Batch) -> dict[str, Tensor]:
        embedding, answers = (
            self._fusion.dropout(self._memory["embedding"]),
            self._memory["findings"],
        )
        logits = self._memory["from_queries"] + self._fusion.read_embedding(embedding)
        each = functional.binary_cross_entropy_with_logits(logits, answers) * answers.shape[1]
        organ = functional.cross_entropy(self._fusion.organ_head(embedding), self._memory["organ"])
        return super().losses(outputs, batch) | {"rehearsal": REHEARSAL_WEIGHT * (each / 2 + organ)}
