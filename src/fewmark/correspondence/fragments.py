"""Specimens that are only a part of the object, and so must not have all of the template squeezed onto them."""

import numpy as np
from scipy.spatial import KDTree

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.geometry.pose_search import chain
from fewmark.geometry.registration import Atlas, Registration, covered
from fewmark.geometry.samples import Samples

_SAMPLES = 4000
_MOST_PRESENT = 0.92
_ALIKE = 0.08
"""Proportions that differ by less than this spare the search."""
_CLEARLY = 1.6
"""Stricter than in a search: here a specimen that is wrongly taken for a fragment loses landmarks for good."""


class Whole:
    """A standardised 3-D boundary, of which others may be fragments."""

    def __init__(self, boundary: Boundary) -> None:
        self._boundary, self._atlas = boundary, Atlas(_samples(boundary))

    def fragment(self, specimen: Boundary, mirror: bool) -> Registration | None:
        """How the specimen lies on the part of this boundary that it has; None if it has it all."""
        alike = np.abs(specimen.proportions - self._boundary.proportions).max() < _ALIKE
        if specimen.labels != self._boundary.labels or (alike and specimen.topology == self._boundary.topology):
            return None
        standard = specimen.standardising()
        samples = _samples(specimen).moved(standard)
        fits = self._atlas.poses(samples, mirror)
        if covered(self._atlas.samples.points, fits.pose(0)(samples.points)).mean() > _MOST_PRESENT:
            return None
        rivals = [self._atlas.register(samples, fits.pose(index), _CLEARLY) for index in fits.distinct(2)]
        best = min(rivals, key=lambda one: one.cost * (_CLEARLY if one.pose.mirrored else 1) ** 0.5)
        return best._replace(pose=chain(standard, best.pose)) if best.present.mean() <= _MOST_PRESENT else None

    def part(self, fragment: Registration) -> tuple[Boundary, Array]:
        """The triangles that the fragment has, roughly warped onto it, and the (n,) vertices that it lacks."""
        points = self._boundary.points
        lost = ~fragment.present[KDTree(self._atlas.samples.points).query(points)[1]]
        parts = [Part(part.label, part.faces[~lost[part.faces].any(axis=1)]) for part in self._boundary.parts]
        # The vertices along the break are drawn onto it, and so mark no place of the object's own.
        faces = self._boundary.faces
        lost[faces[lost[faces].any(axis=1)]] = True
        warped = fragment.warp(points, self._atlas.basis(points))
        return Boundary(warped, tuple(part for part in parts if len(part.faces))), lost


def _samples(boundary: Boundary) -> Samples:
    return boundary.sample(4 * _SAMPLES, with_rim=False).thinned(_SAMPLES)
