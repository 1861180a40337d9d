"""The outcome of an analysis, and the words that describe it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from fewmark.analysis.anova import Anova
from fewmark.analysis.classes import Classes
from fewmark.analysis.distances import procrustes_distances
from fewmark.analysis.formula import SIZE, Covariates
from fewmark.analysis.groups import Allometry, GroupMeans
from fewmark.analysis.projection import TANGENTS, Components, Tangent
from fewmark.analysis.selection import Choice
from fewmark.analysis.sizes import Sizes
from fewmark.analysis.sliding import Slid
from fewmark.analysis.symmetry import Part, Symmetry
from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.shape.suspects import Suspect
from fewmark.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Every array has one row for each of `specimens`."""

    specimens: tuple[Specimen, ...]
    scheme: Scheme
    choice: Choice
    links: Array
    """(k, 2) landmarks to join in drawings."""
    covariates: Covariates
    """Columns of text by their titles, with None for an empty cell."""
    groups: tuple[str | None, ...] | None
    group_title: str
    """The columns that the groups come from."""
    points: Array
    """(m, n, d) in each specimen's own frame, after imputing and sliding."""
    shapes: Array
    """(m, n, d) what was aligned: `points` on square pixels, reflected where marked."""
    completed: Array
    """(m, n, d) `shapes` before sliding."""
    imputed: Array
    """(m, n) of bool."""
    reflected: Array
    """(m,) of bool."""
    slid: Slid | None
    tangent: Tangent
    coordinates: Array
    """(m, n, d) Procrustes coordinates."""
    mean: Array
    """(n, d) the full Procrustes mean, at unit size."""
    sizes: Sizes
    components: Components
    classes: Classes
    symmetry: Symmetry | None
    part: Part
    """Which part of the shapes `coordinates` holds, and so what the components and the test are of."""
    anova: Anova | None
    suspects: tuple[Suspect, ...]
    doubtful: Array
    """(m,) of bool: which have a landmark that `locate` marked to be checked."""
    left_out: tuple[str, ...]
    """Messages that name the specimens which could not be analysed."""

    @cached_property
    def distances(self) -> Array:
        """(m,) Riemannian distances to the mean."""
        return procrustes_distances(self.shapes, self.mean[None])[:, 0]

    @cached_property
    def group_means(self) -> GroupMeans | None:
        return GroupMeans.of(self.coordinates, self.groups) if self.groups and any(self.groups) else None

    @cached_property
    def allometry(self) -> Allometry | None:
        return Allometry.of(self.coordinates, self.sizes.values, self.group_means.members if self.group_means else None)

    @cached_property
    def wireframe(self) -> Array:
        """(k, 2) the links, and the steps along the curves."""
        steps = (step for curve in self.scheme.curves for step in pairwise(curve.path))
        return np.array([*self.links, *steps], dtype=int).reshape(-1, 2)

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
        return [*lines, *self._steps(), *self._findings()]

    def _steps(self) -> Iterator[str]:
        if ruler := self.choice.ruler:
            ends = " and ".join(self.choice.whole.names[row] for row in ruler.rows)
            yield f"Each specimen's scale is from landmarks {ends}, {ruler.length:g} {ruler.unit} apart."
        if self.choice.omitted:
            yield f"Landmarks left out of the shapes: {listed(self.choice.omitted)}."
        if self.reflected.any():
            yield f"Mirror images turned over: {self._some(self.reflected)}."
        if self.imputed.any():
            gaps = f"{self.imputed.sum():,}, in {self.imputed.any(axis=1).sum():,} of the specimens"
            yield f"Missing landmarks imputed by conditioning the shape model: {gaps}."
        if self.slid:
            criterion = "bending energy" if self.slid.criterion == "bending" else "squared Procrustes distance"
            change = f"from {self.slid.before:.4g} to {self.slid.after:.4g}"
            yield f"Semilandmarks slid: {len(self.slid.sliders):,}. The mean {criterion} went {change}."

    def _findings(self) -> Iterator[str]:
        if symmetry := self.symmetry:
            yield (
                f"Asymmetry makes {symmetry.share:.1%} of the variation. Directional asymmetry has a size of "
                f"{np.linalg.norm(symmetry.directional):.3g} (p = {symmetry.p:.4g})."
            )
        if self.part != "whole":
            yield f"Coordinates, components, group means and tests are of the {self.part} part alone."
        if self.group_means:
            sizes = (f"{label} ({count:,})" for label, count in zip(self.group_means.labels, self.group_means.counts))
            yield f"Groups by {self.group_title}: {listed(sizes)}."
        if self.allometry:
            within = " within groups" if self.group_means else ""
            yield f"Log centroid size explains {self.allometry.share:.1%} of the variation in shape{within}."

    def describe_test(self) -> str:
        """How the Procrustes ANOVA was done, and how its columns were read."""
        if self.anova is None:
            return ""
        numbers = [one.name for one in self.anova.formula.variables.values() if not one.levels and one.name != SIZE]
        return (
            f"Procrustes ANOVA with sequential sums of squares, and {self.anova.permutations:,} permutations of the "
            f"residuals (seed {self.anova.seed})."
            + f" `size` is the log of centroid size in {self.sizes.unit}." * (SIZE in self.anova.formula.variables)
            + "".join(f" `{name}` is taken as a number." for name in numbers)
            + " For numbered groups, write factor(COLUMN)." * any("(" not in name for name in numbers)
        )

    def warnings(self) -> list[str]:
        """What to check before trusting the numbers: faults of the whole set first, then each suspect."""
        lines = list(self.left_out)
        unsized, ungrouped = np.isnan(self.sizes.values), np.array([group is None for group in self.groups or ()])
        if unsized.any():
            lines.append(
                f"No scale like the others', so no centroid size, for {listed(compress(self.names, unsized))}."
            )
        if self.doubtful.any():
            lines.append(
                f"Analysed with landmarks that `locate` marked to be checked: {self._some(self.doubtful)}. "
                "--only ok leaves them out."
            )
        if ungrouped.any():
            lines.append(f"No group for {listed(compress(self.names, ungrouped))}.")
        if self.group_means and (alone := list(compress(self.group_means.labels, self.group_means.counts == 1))):
            lines.append(f"A group of one specimen, which is its own mean: {listed(alone)}.")
        if self.anova and not self.anova.formula.complete.all():
            lines.append(f"Left out of the test, for an empty cell: {self._some(~self.anova.formula.complete)}.")
        return [*lines, *map(self.describe, self.suspects)]

    def _some(self, which: Array) -> str:
        return f"{counted(int(which.sum()), 'specimen')} ({listed(compress(self.names, which))})"

    def describe(self, suspect: Suspect) -> str:
        mended = suspect.kind == "mirrored" and self.reflected[suspect.index]
        outcome = "reflected" if mended else "analysed as it is"
        return f"{suspect.describe(self.names[suspect.index], self.scheme.names)}; {outcome}."

    def __repr__(self) -> str:
        return f"<Analysis of {self.summary()[0]}>"
