"""Examples to register to a 3-D specimen in any pose, and the detector that does so with a volume's edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate, Detector, Example
from fewmark.finders.template import TemplateDetector
from fewmark.geometry.pose import Pose
from fewmark.geometry.pose_search import chain
from fewmark.geometry.registration import Atlas
from fewmark.geometry.samples import Samples
from fewmark.image.edges import strongest_edges

SAMPLES = 4000
_MOST_VOLUMES = 3
WORTH_TRYING = 1.5
"""A rigid fit that costs more than this many times the best is dropped."""
_STARTS = 12
"""Rigid fits of each hand to a volume's edges that are refined."""


@dataclass(frozen=True, eq=False)
class Reference:
    """One example, turned as the shape model is, with its samples centred and at an RMS radius of 1."""

    points: Array
    normals: Array
    sided: bool
    landmarks: Array
    scale: float
    shift: Array
    """These two lead here from the model's frame."""
    radius: float
    """In the example's own units."""

    @classmethod
    def of(cls, example: Example, samples: Samples) -> "Reference":
        back = example.pose.inverse()
        frame = samples.moved(back).standardising()
        own = samples.moved(chain(back, frame))
        landmarks, radius = frame(back(example.points)), example.pose.scale / frame.scale
        return cls(own.points, own.normals, own.sided, landmarks, frame.scale, frame.shift, radius)

    @property
    def frame(self) -> Pose:
        return Pose(self.scale * np.eye(3), self.shift)

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(Samples.of(self.points, self.normals, self.sided))


@dataclass(frozen=True, eq=False)
class VolumeDetector(Detector):
    """The template scan, for poses near the examples', and registration for all the others."""

    scan: TemplateDetector
    references: tuple[Reference, ...]

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        return self.scan.candidates(scene, matrices, corners)

    @property
    def context_reach(self) -> float:
        return self.scan.context_reach

    def context(self, scene: Scene, pose: Pose) -> float:
        return self.scan.context(scene, pose)

    def poses(self, scene: Scene, mirror: bool) -> list[Pose]:
        """Volumes are in millimetres, so each fit starts at its example's size. The edges may hold clutter."""
        edges, poses = _edges(scene), []
        for one in self.references if len(edges) > 3 else ():
            standard = Pose(np.eye(3) / one.radius, -edges.points.mean(axis=0) / one.radius)
            samples, search = edges.moved(standard), one.atlas.search
            fits = search.whole(samples, mirror, off_centre=True)
            fits = search.refined(samples, fits.take(fits.distinct(_STARTS)))
            for index in fits.distinct(2):
                if fits.costs[index] <= WORTH_TRYING * fits.costs[0]:
                    poses.append(chain(one.frame, chain(standard, fits.pose(index)).inverse()))
        return poses


def train_volume_detector(
    examples: Sequence[Example], mean: Array, scans: Sequence[TemplateDetector]
) -> list[VolumeDetector]:
    """One for each of the scans: that of all the examples, and then one without each fold."""
    references = []
    for example in by_typicality(examples, mean, _MOST_VOLUMES, len(scans) - 1):
        if len(edges := _edges(example.scene)) > 3:
            references.append((example.fold, Reference.of(example, edges)))
        example.scene.release()
    return [VolumeDetector(*pair) for pair in zip(scans, per_fold(references, _MOST_VOLUMES, len(scans) - 1))]


def by_typicality(examples: Sequence[Example], mean: Array, count: int, folds: int) -> list[Example]:
    """The most complete, and of those the nearest to the mean: `count` and one to spare, not all of one fold."""
    ranked = sorted(examples, key=lambda one: (-one.known.sum(), np.linalg.norm(one.pose.inverse()(one.points) - mean)))
    return ranked[:count] + [one for one in ranked[count:] if folds and one.fold != ranked[0].fold][:1]


def per_fold(references: list[tuple[int, Reference]], count: int, folds: int) -> list[tuple[Reference, ...]]:
    return [tuple(one for own, one in references if own != fold)[:count] for fold in [None, *range(folds)]]


def _edges(scene: Scene) -> Samples:
    return strongest_edges(scene.image(colour=False)).thinned(SAMPLES)
