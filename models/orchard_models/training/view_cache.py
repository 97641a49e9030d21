"""Reuses augmented batches, together with what a network's frozen layers made of them."""

from collections.abc import Callable

import torch

from orchard_models.training.batches import Batch

USES = 3  # Of each view, on average.
KEPT_PHOTOS = 1024  # About 2 GB for SAM.


class ViewCache:
    """Every third step adds a fresh view; the steps between reuse a recent one.

    Caching each photo once would rule out augmentation. A view depends only on its number, so a
    resumed run makes the same ones again.
    """

    def __init__(self, make_view: Callable[[], Batch], batch_size: int, seed: int) -> None:
        self._make_view, self._seed = make_view, seed
        self._capacity = max(1, KEPT_PHOTOS // batch_size)
        self._views: dict[int, Batch] = {}

    def batch(self, step: int) -> Batch:
        newest, reuse = divmod(step, USES)
        oldest = max(0, newest - self._capacity + 1)
        number = int(torch.randint(oldest, newest + 1, ())) if reuse else newest
        self._views.pop(oldest - 1, None)
        if number not in self._views:
            with torch.random.fork_rng(), torch.no_grad():
                torch.manual_seed(hash((self._seed, number)))
                self._views[number] = self._make_view()
        return self._views[number]
