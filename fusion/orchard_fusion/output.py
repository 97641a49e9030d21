"""A diagnosis for people: as lines of text, and as mask and overlay files."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from orchard_fusion.overlay import overlay_jpeg, surface_jpeg
from orchard_fusion.results import Diagnosis
from orchard_fusion.video.surface import fill_by_diffusion, refill


def headline(found: Diagnosis) -> str:
    """Such as "diseased leaf: scab (97%); severity 7.4%, grade 3"."""
    line = " ".join(filter(None, (found.status, found.organ)))
    if found.diseases:
        names = (f"{d.name.replace('_', ' ')} ({d.probability:.0%})" for d in found.diseases)
        line += f": {'perhaps ' if found.status == 'unsure' else ''}{', '.join(names)}"
    if found.severity_pct is not None and found.status != "healthy":
        figure = "under 0.1" if 0 < found.severity_pct < 0.1 else f"{found.severity_pct:.1f}"
        line += f"; severity {figure}%, grade {found.grade}"
    if found.surface:
        line += f"; {found.surface.seen_pct:.0f}% of the surface seen"
    return line


def describe(found: Diagnosis) -> str:
    lines = [f"{found.file}: {headline(found)}{' (a drawing)' if found.drawn else ''}"]
    if len(found.findings or []) > 1:
        lines += [f"{f.start_s:.1f}-{f.end_s:.1f} s: {headline(f)}" for f in found.findings or []]
    lines += filter(None, (found.message, found.attention.describe() if found.attention else None))
    return "\n  ".join(lines)


class PictureFolder:
    """Writes STEM.png or STEM.jpg, and STEM-2.png where that is an input or another's picture."""

    def __init__(self, folder: Path, inputs: Iterable[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self._taken = {
            path.name.casefold()
            for path in (Path(name).resolve() for name in inputs)
            if path.parent == self._folder
        }

    def save_mask(self, found: Diagnosis) -> Path | None:
        if found.mask is None:
            return None
        path = self._free_path(Path(found.file).stem, ".png")
        Image.fromarray(found.mask).save(path, compress_level=1)
        return path

    def save_overlays(self, found: Diagnosis, *, by_diffusion: bool) -> None:
        """One for a photo; for a video, one for each finding and for each surface map."""
        stem = Path(found.file).stem
        for number, shown in enumerate(found.findings or [found], start=1):
            name = f"{stem}.{number}" if len(found.findings or []) > 1 else stem
            if shown.picture is not None:
                self._free_path(name, ".jpg").write_bytes(overlay_jpeg(shown))
            if surface := shown.surface:
                if by_diffusion:
                    surface = refill(surface, fill_by_diffusion)
                self._free_path(name, ".surface.jpg").write_bytes(surface_jpeg(surface))

    def _free_path(self, stem: str, suffix: str) -> Path:
        stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(s + suffix for s in stems if (s + suffix).casefold() not in self._taken)
        self._taken.add(name.casefold())
        return self._folder / name
