"""One labelled object."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme

Frame = Literal["image", "y-up", "fraction", "voxel"]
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
    """Physical units per coordinate unit; along x, if `scale_y` is given."""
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
    reasons: tuple[str, ...] | None = None
    """Per landmark, why its status is not "ok"; empty where it is."""
    scale_y: float | None = None
    """The scale along y, only where pixels are oblong."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The specimen's other columns by their titles, as text: species, sex, a TPS file's ID."""
    image_size: tuple[float, float] | None = None
    """The width and height at which the image was labelled, kept where no image was given to check them."""
    had_y_up: bool = False
    """Whether its file counted y upwards, before it was brought into the image's frame."""

    @property
    def failed(self) -> bool:
        """Whether `locate` found nothing here."""
        return self.statuses is not None and "failed" in self.statuses

    @property
    def status(self) -> Status:
        """The worst of its landmarks' statuses."""
        return "failed" if self.failed else "check" if "check" in (self.statuses or ()) else "ok"

    def with_rows(self, rows: Sequence[int], scheme: Scheme) -> "Specimen":
        """With these of its landmarks, in this order, under the names of `scheme`."""
        each = {name: getattr(self, name) for name in ("sources", "statuses", "reasons")}
        kept: dict[str, Any] = {name: cells and tuple(cells[row] for row in rows) for name, cells in each.items()}
        radius = None if self.radius is None else self.radius[list(rows)]
        return replace(self, points=self.points[list(rows)], scheme=scheme, radius=radius, **kept)

    def physical_points(self) -> Array:
        """(n, d) points in `unit`, undistorted even where pixels are oblong. Without a scale, `points`."""
        if not self.scale:
            return self.points
        return self.points * ((self.scale, self.scale_y) if self.scale_y else self.scale)

    @property
    def stretch(self) -> tuple[float, float] | float:
        """What multiplies the points to make oblong pixels square, keeping their width."""
        return (1.0, self.scale_y / self.scale) if self.scale and self.scale_y else 1.0

    def with_spacing(self, spacing: tuple[float, float], unit: str = "mm") -> "Specimen":
        """This 2-D specimen, on pixels that measure `spacing` along x and y."""
        x, y = map(float, spacing)
        return replace(self, scale=x, scale_y=None if math.isclose(x, y, rel_tol=1e-6) else y, unit=unit)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)
