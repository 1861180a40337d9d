"""One labelled object."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme

Frame = Literal["image", "y-up", "fraction"]
Source = Literal["placed", "accepted", "predicted"]
Status = Literal["ok", "check", "failed"]


@dataclass(frozen=True, eq=False)
class Specimen:
    """The landmarks of one object, with what is known about where they came from."""

    name: str
    """The image's path below its folder, with forward slashes, or else the specimen's ID."""
    points: Array
    """(n, d) in x, y[, z] order; NaN where missing."""
    scheme: Scheme
    image: Path | None = None
    """The image file, where it was found."""
    object: int = 1
    """Which of several specimens in one image."""
    frame: Frame = "image"
    """"image" is fewmark's own. The others are a file's, kept where no image was given to convert them."""
    scale: float | None = None
    """Physical units per coordinate unit."""
    unit: str | None = None
    subject: str | None = None
    mirrored: bool | None = None
    sources: tuple[Source, ...] | None = None
    """Per landmark; None means that a person placed them all."""
    radius: Array | None = None
    """(n,), from `locate`."""
    statuses: tuple[Status, ...] | None = None
    """Per landmark, from `locate`."""
    origin: str = ""
    """The file and line that it was read from, for messages."""

    @property
    def failed(self) -> bool:
        """Whether `locate` found nothing here."""
        return self.statuses is not None and "failed" in self.statuses

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)
