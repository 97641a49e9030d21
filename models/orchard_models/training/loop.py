"""The one training loop: AdamW with cosine decay, mixed precision, distillation and resuming."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from orchard_core.errors import UsageError
from orchard_models.networks.base import Network, Outputs
from orchard_models.training.augment import draw_augmented
from orchard_models.training.batches import Batch, TrainingSet
from orchard_models.training.checkpoint import read_tensors, write_tensors
from orchard_models.training.losses import Distillation, label_losses
from orchard_models.training.view_cache import ViewCache

WARM_UP_SHARE = 0.04
WEIGHT_DECAY = 0.05
SAVE_EVERY_S = 60.0
REPORT_EVERY_S = 2.0

OnProgress = Callable[[float, int, dict[str, float]], None]  # Share done, step, losses.


@dataclass(frozen=True)
class Plan:
    """Training ends after `steps` or `seconds`, whichever comes first; the decay follows it."""

    steps: int | None = None  # By default the trainer's own.
    seconds: float = math.inf
    batch_size: int = 32
    learning_rate: float | None = None  # By default the architecture's own.
    altered_share: float = 0.7
    seed: int = 0
    freeze: tuple[str, ...] = ()  # Parameters whose names hold one of these stay as they are.


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def rate_share(share_done: float) -> float:
    warm_up = min(1.0, 0.02 + share_done / WARM_UP_SHARE)
    return warm_up * (1 + math.cos(math.pi * share_done)) / 2


@contextmanager
def _mixed_precision(image: Tensor) -> Iterator[None]:
    native = image.is_cuda or torch.cpu.get_capabilities().get("avx512_bf16", False)
    # On a CPU, plain products in bfloat16 are twice as quick as the fused attention kernel.
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    with (
        torch.autocast(image.device.type, torch.bfloat16, enabled=bool(native)),
        sdpa_kernel(SDPBackend.MATH) if image.is_cpu and native else nullcontext(),
    ):
        yield


def run_network(network: Network, batch: Batch) -> Outputs:
    """Outputs in full precision, computed in bfloat16 where the hardware has it."""
    image = batch.image.contiguous(memory_format=torch.channels_last)
    with _mixed_precision(image):
        if batch.frozen is None:
            outputs = network(image, batch.window)
        else:
            outputs = network.finish(image, batch.frozen)
    return {name: output.float() for name, output in outputs.items()}


class Trainer:
    default_steps = 4000

    def __init__(
        self, network: Network, data: TrainingSet, plan: Plan, teacher: Network | None = None
    ) -> None:
        self.network, self.data, self.plan, self.teacher = network, data, plan, teacher
        self.step, self.elapsed_s = 0, 0.0
        self._cache = ViewCache(self._draw, plan.batch_size, plan.seed)
        self.learners = nn.ModuleDict({"network": network})
        torch.backends.cudnn.benchmark = True
        for module in filter(None, (network, teacher)):
            module.to(data.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        if teacher:
            with torch.no_grad():
                probe = data.batch(data.draw(2))
                lesson = Distillation(run_network(network, probe), run_network(teacher, probe))
            self.learners["distillation"] = lesson.to(data.device)
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), betas=(0.9, 0.98), fused=True)

    @property
    def share_done(self) -> float:
        steps = self.plan.steps or self.default_steps
        return min(1.0, max(self.step / steps, self.elapsed_s / self.plan.seconds))

    def run(self, on_progress: OnProgress | None = None, state_file: Path | None = None) -> None:
        """Train to the end. A `state_file` left by an interrupted run is taken up again."""
        if state_file and state_file.exists():
            self._restore(state_file)
        self.enter_training_mode()
        saved_s = reported_s = self.elapsed_s
        while self.share_done < 1:
            started = time.monotonic()
            losses = self._take_step()
            self.elapsed_s += (time.monotonic() - started) * (self.step > 1)  # Kernels load first.
            if on_progress and self.elapsed_s - reported_s >= REPORT_EVERY_S:
                reported_s = self.elapsed_s
                on_progress(self.share_done, self.step, {n: v.item() for n, v in losses.items()})
            if state_file and self.elapsed_s - saved_s >= SAVE_EVERY_S:
                saved_s = self.elapsed_s
                self._save(state_file)
        self.learners.eval()

    def enter_training_mode(self) -> None:
        self.learners.train()
        for layer in self.network.modules():
            if (
                isinstance(layer, nn.BatchNorm2d)
                and layer.affine
                and not layer.weight.requires_grad
            ):
                layer.eval()  # A frozen layer keeps its statistics too.

    def rate_scale(self, parameter_name: str) -> float:
        return self.network.rate_scale(parameter_name)

    def losses(self, outputs: Outputs, batch: Batch) -> dict[str, Tensor]:
        losses = label_losses(outputs, batch, self.network.label_smoothing)
        losses |= self.network.own_losses(outputs)
        if self.teacher:
            with torch.no_grad():
                taught = run_network(self.teacher, replace(batch, frozen=None))
            losses |= self.learners["distillation"](outputs, taught)
        return losses

    def _take_step(self) -> dict[str, Tensor]:
        torch.manual_seed(self.plan.seed * 1_000_003 + self.step)  # So a resumed run is the same.
        self.network.set_progress(self.share_done)
        for group in self.optimiser.param_groups:
            group["lr"] = group["full_lr"] * rate_share(self.share_done)
        batch = self._cache.batch(self.step) if self.network.caches_frozen else self._draw()
        losses = self.losses(run_network(self.network, batch), batch)
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(self.learners.parameters(), 5.0)
        self.optimiser.step()
        self.step += 1
        return losses

    def _draw(self) -> Batch:
        batch = draw_augmented(self.data, self.plan.batch_size, self.plan.altered_share)
        if self.network.caches_frozen:
            with _mixed_precision(batch.image):
                batch.frozen = self.network.encode_frozen(batch.image)
        return batch

    def _parameter_groups(self) -> list[dict[str, object]]:
        rate = self.plan.learning_rate or self.network.learning_rate
        groups = defaultdict(list)
        for name, parameter in self.learners.named_parameters():
            owner, _, own_name = name.partition(".")
            scale = self.rate_scale(own_name) if owner == "network" else 1.0
            scale *= not any(part in own_name for part in self.plan.freeze)
            parameter.requires_grad_(scale > 0)
            if scale > 0:
                groups[scale, WEIGHT_DECAY * (parameter.ndim > 1)].append(parameter)
        return [
            {"params": parameters, "full_lr": rate * scale, "weight_decay": decay}
            for (scale, decay), parameters in groups.items()
        ]

    def _save(self, path: Path) -> None:
        moments = {
            f"optimiser.{index}.{name}": value
            for index, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        position = {"position": torch.tensor([self.step, self.elapsed_s], dtype=torch.float64)}
        write_tensors(path, self.learners.state_dict() | moments | position, self.network.spec)

    def _restore(self, path: Path) -> None:
        tensors, spec = read_tensors(path)
        own_names = self.learners.state_dict().keys()
        if spec != self.network.spec or not own_names <= tensors.keys():
            raise UsageError(
                f"{path} is from another kind of run. Delete it, or use another --out."
            )
        self.learners.load_state_dict({name: tensors[name] for name in own_names})
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, value in tensors.items():
            if name.startswith("optimiser."):
                _, index, moment = name.split(".")
                layout = self._optimised()[int(index)] if value.ndim else value
                moments[int(index)][moment] = torch.empty_like(layout).copy_(value)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        step, self.elapsed_s = tensors["position"].tolist()
        self.step = int(step)

    def _optimised(self) -> list[Tensor]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
