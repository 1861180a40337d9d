"""The outcome of an analysis, and the words that describe it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.analysis.classes import Classes
from fewmark.analysis.distances import procrustes_distances
from fewmark.analysis.projection import TANGENTS, Components, Tangent
from fewmark.analysis.sizes import Sizes
from fewmark.analysis.sliding import Slid
from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.shape.suspects import Suspect


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Every array has one row for each of `specimens`."""

    specimens: tuple[Specimen, ...]
    scheme: Scheme
    groups: tuple[str | None, ...] | None
    points: Array
    """(m, n, d) in each specimen's own frame, after imputing and sliding."""
    imputed: Array
    """(m, n) of bool."""
    reflected: Array
    """(m,) of bool; none unless reflection was asked for."""
    slid: Slid | None
    tangent: Tangent
    coordinates: Array
    """(m, n, d) Procrustes coordinates."""
    mean: Array
    """(n, d) the full Procrustes mean, at unit size."""
    sizes: Sizes
    components: Components
    classes: Classes
    suspects: tuple[Suspect, ...]
    left_out: tuple[str, ...]
    """Messages that name the specimens which could not be analysed."""

    @cached_property
    def distances(self) -> Array:
        """(m,) Riemannian distances to the mean."""
        return procrustes_distances(self.shapes, self.mean[None])[:, 0]

    @property
    def shapes(self) -> Array:
        """(m, n, d) what was aligned: `points`, reflected where marked."""
        return turned_over(self.points, self.reflected)

    @cached_property
    def names(self) -> list[str]:
        """For people: with the object's number where an image holds several."""
        crowded = {specimen.name for specimen in self.specimens if specimen.object != 1}
        return [each.name + (f" (object {each.object})" if each.name in crowded else "") for each in self.specimens]

    @property
    def y_down(self) -> bool:
        """Whether the coordinates are a picture's, and should be drawn with y downwards."""
        return self.mean.shape[1] == 2 and self.specimens[0].frame == "image"

    def summary(self) -> list[str]:
        """What was done and found, a sentence a line."""
        count, landmarks, dimensions = self.coordinates.shape
        leading = ", ".join(f"PC{i} {share:.2f}%" for i, share in enumerate(self.components.percentages[:3], 1))
        classes = "one class" if self.classes.count == 1 else f"{self.classes.count} classes"
        lines = [
            f"{count:,} specimens, {landmarks:,} landmarks in {dimensions}-D. Variance: {leading}.",
            f"Coordinates and scores are {TANGENTS[self.tangent]}.",
            f"Centroid sizes are in {self.sizes.unit}.",
            f"A Gaussian mixture over the scores up to PC{self.classes.components} gives {classes}.",
        ]
        if self.imputed.any():
            gaps = f"{self.imputed.sum():,}, in {self.imputed.any(axis=1).sum():,} of the specimens"
            lines.append(f"Missing landmarks imputed by conditioning the shape model: {gaps}.")
        if self.slid:
            criterion = "bending energy" if self.slid.criterion == "bending" else "squared Procrustes distance"
            change = f"from {self.slid.before:.4g} to {self.slid.after:.4g}"
            lines.append(f"Semilandmarks slid: {len(self.slid.sliders):,}. The mean {criterion} went {change}.")
        return lines

    def warnings(self) -> list[str]:
        """What to check before trusting the numbers: faults of the whole set first, then each suspect."""
        lines = list(self.left_out)
        unsized = [name for name, size in zip(self.names, self.sizes.values) if np.isnan(size)]
        if unsized:
            lines.append(f"No scale like the others', so no centroid size, for {listed(unsized)}.")
        doubtful = [name for name, each in zip(self.names, self.specimens) if "check" in (each.statuses or ())]
        if doubtful:
            lines.append(f"Analysed with landmarks that `locate` marked to be checked: {listed(doubtful)}.")
        ungrouped = [name for name, group in zip(self.names, self.groups or ()) if group is None]
        if ungrouped:
            lines.append(f"No group for {listed(ungrouped)}.")
        return [*lines, *map(self.describe, self.suspects)]

    def describe(self, suspect: Suspect) -> str:
        mended = suspect.kind == "mirrored" and self.reflected[suspect.index]
        outcome = "reflected" if mended else "analysed as it is"
        return f"{suspect.describe(self.names[suspect.index], self.scheme.names)}; {outcome}."

    def __repr__(self) -> str:
        return f"<Analysis of {self.summary()[0]}>"


def turned_over(shapes: Array, which: Array) -> Array:
    """A copy of `shapes` (m, n, d) with x negated in those marked by `which` (m,)."""
    shapes = shapes.copy()
    shapes[which, :, 0] *= -1
    return shapes
