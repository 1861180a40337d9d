"""Looking ahead at unlabelled images, so that choosing the next one takes no time."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image.read import as_image
from fewmark.labelling.choosing import Impression, look_of, most_useful
from fewmark.labelling.folder import Folder
from fewmark.locator import Locator

CANDIDATES = 48
"""How many images compete to be next. A sample keeps the work the same for a folder of any size."""

_GLANCE_SECONDS = 2.0


class Survey:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._looks: dict[str, Array] = {}
        self._fitted: dict[str, Impression] = {}

    def choose(self, waiting: Sequence[str], labelled: Mapping[str, Array]) -> str:
        """The most useful of the `waiting` images, by what is known now."""
        sample = self._sample(waiting)
        candidates = {name: seen for name in sample if (seen := self._fitted.get(name))} or self._glance(sample)
        if not candidates:
            return sample[0]
        known = [Impression(self._looks[name], points) for name, points in labelled.items() if name in self._looks]
        return most_useful(candidates, known)

    def update(
        self, locator: Locator, waiting: Sequence[str], labelled: Iterable[str], outdated: Callable[[], bool]
    ) -> None:
        """Fit the candidates with a new model. Its doubts replace the last model's together, to be comparable."""
        fitted = {}
        for name in self._sample(waiting):
            if outdated():
                break
            with suppress(FewmarkError):
                look = self._look(name)
                fit = locator.locate(self._folder.path(name), fast=True)
                fitted[name] = Impression(look, fit.guess, fit.doubt)
        if not outdated() or 3 * len(fitted) >= len(self._fitted):
            self._fitted = fitted
        for name in labelled:
            with suppress(FewmarkError):
                if not outdated():
                    self._look(name)

    def _glance(self, sample: list[str]) -> dict[str, Impression]:
        """Before there is a model: looks alone, of as many images as a moment allows."""
        deadline = time.thread_time() + (0 if any(name in self._looks for name in sample) else _GLANCE_SECONDS)
        for name in sample:
            with suppress(FewmarkError):
                if time.thread_time() < deadline:
                    self._look(name)
        return {name: Impression(self._looks[name]) for name in sample if name in self._looks}

    def _look(self, name: str) -> Array:
        if name not in self._looks:
            try:
                self._looks[name] = look_of(as_image(self._folder.path(name), reduce=8, colour=False))
            except FewmarkError:
                self._folder.unreadable.add(name)
                raise
        return self._looks[name]

    @staticmethod
    def _sample(waiting: Sequence[str]) -> list[str]:
        """Spread over the whole folder, and nearly the same from one round to the next."""
        return sorted(waiting, key=lambda name: sha256(name.encode(errors="replace")).digest())[:CANDIDATES]
