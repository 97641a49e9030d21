"""Trains the denoiser on patches of fruit: python -m orchard_models.inpainting.training -h"""

import argparse
import csv
import math
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from orchard_models.inpainting.network import Denoiser

PATCH_PX = 64
PHOTO_PX = 256
SIGMA_RANGE = (0.03, 200.0)  # Only the heaviest noise hides a large hole's mean colour.
CENTRES_PER_PHOTO = 256


def load_denoiser(path: Path) -> Denoiser:
    network = Denoiser()
    with np.load(path) as weights:
        network.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
    return network


def load_fruit(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """An index's fruit photos, (N, 3, H, W) uint8, and (N, K, 2) points on them from -1 to 1."""
    rng = np.random.default_rng(0)
    photos, centres = [], []
    with (folder / "index.csv").open(encoding="utf-8-sig", newline="") as index:
        rows = [row for row in csv.DictReader(index) if row["organ"] == "fruit"]
    for row in rows:
        if row["split"] != split or not row["mask"]:
            continue
        fruit = np.asarray(Image.open(folder / row["mask"]).resize((32, 32), 0)) > 0
        inner = -F.max_pool2d(-torch.from_numpy(fruit)[None].float(), 7, 1, 3)[0, 4:-4, 4:-4]
        if inner.any():
            points = rng.choice(inner.nonzero().numpy(), CENTRES_PER_PHOTO)
            centres.append((points[:, ::-1] + 4.5) / 16 - 1)
            photo = Image.open(folder / row["image"]).convert("RGB").resize((PHOTO_PX, PHOTO_PX))
            photos.append(np.asarray(photo).transpose(2, 0, 1))
    return torch.from_numpy(np.stack(photos)), torch.from_numpy(np.stack(centres)).float()


def draw_patches(photos: Tensor, centres: Tensor, count: int) -> Tensor:
    """Turned, zoomed and relit patches of skin, (count, 3, PATCH_PX, PATCH_PX), from -1 to 1."""
    device = photos.device
    chosen = torch.randint(len(photos), (count,), device=device)
    x, y = centres[chosen, torch.randint(centres.shape[1], (count,), device=device)].T
    angle, zoom = torch.rand(2, count, device=device)
    reach = (0.7 + 0.9 * zoom) * PATCH_PX / PHOTO_PX
    cosine, sine = reach * (math.tau * angle).cos(), reach * (math.tau * angle).sin()
    placing = torch.stack([cosine, -sine, x, sine, cosine, y], dim=1).view(count, 2, 3)
    grid = F.affine_grid(placing, [count, 3, PATCH_PX, PATCH_PX], align_corners=False)
    patches = F.grid_sample(photos[chosen].float(), grid, "bilinear", "reflection", False)
    gain = 0.6 + 0.5 * torch.rand(count, 1, 1, 1, device=device)
    gain = gain + 0.06 * torch.randn(count, 3, 1, 1, device=device)
    return (patches * gain / 127.5 - 1).clamp(-1, 1)


def draw_known(count: int, device: torch.device) -> Tensor:
    """(count, 1, H, W), 0 in the holes: blobs like unseen skin, and lines like seams."""
    coarse = torch.randn(count, 1, 4, 4, device=device)
    field = F.interpolate(coarse, size=PATCH_PX, mode="bicubic")
    chance = torch.rand(count, 1, 1, 1, device=device)
    hole = torch.where(chance < 0.25, field.abs() < 0.05 + chance, field > 1.4 - 1.6 * chance)
    return (~hole).float()


def denoising_loss(network: Denoiser, patches: Tensor, known: Tensor) -> Tensor:
    """The paper's |f(x + noise) - x|², over a range of noise levels."""
    low, high = SIGMA_RANGE
    sigma = low * (high / low) ** torch.rand(len(patches), 1, 1, 1, device=patches.device)
    noisy = patches + sigma * torch.randn_like(patches)
    return F.mse_loss(network(noisy, patches, known, sigma), patches)


def train(network: Denoiser, photos: Tensor, centres: Tensor, seconds: float) -> Denoiser:
    """AdamW with cosine decay over the time allowed, on a GPU if there is one."""
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda" if on_gpu else "cpu")
    photos, centres, network = photos.to(device), centres.to(device), network.to(device)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), fused=on_gpu)
    batch, peak_rate = (192, 1.5e-3) if on_gpu else (16, 7e-4)
    started, step = time.monotonic(), 0
    while (progress := (time.monotonic() - started) / seconds) < 1:
        step += 1
        decay = (1 + math.cos(math.pi * progress)) / 2
        optimiser.param_groups[0]["lr"] = peak_rate * min(1, step / 50) * decay
        patches, known = draw_patches(photos, centres, batch), draw_known(batch, device)
        loss = denoising_loss(network, patches, known)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.05)
        optimiser.step()
        if step % 250 == 0:
            print(f"step {step}: loss {loss.item():.5f}", flush=True)
    print(f"{step} steps of {batch} patches from {len(photos)} photos")
    return network.cpu().eval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the inpainter on an index's train split.")
    parser.add_argument("photos", type=Path, help="holds index.csv")
    parser.add_argument("out", type=Path, help="a folder for inpainter.npz")
    parser.add_argument("--seconds", type=float, default=36)
    parser.add_argument("--start-from", type=Path, help="an earlier run's inpainter.npz")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    start = load_denoiser(arguments.start_from) if arguments.start_from else Denoiser()
    trained = train(start, *load_fruit(arguments.photos, "train"), arguments.seconds)
    arguments.out.mkdir(parents=True, exist_ok=True)
    weights = {name: tensor.numpy() for name, tensor in trained.state_dict().items()}
    np.savez(arguments.out / "inpainter.npz", allow_pickle=False, **weights)
