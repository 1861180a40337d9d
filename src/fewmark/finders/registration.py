"""Detectors that find a 3-D specimen in any pose, by registering the examples' surfaces or edges to its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.features.distance_field import Graft, MeshSource
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate, Detector, Example
from fewmark.finders.template import TemplateDetector
from fewmark.geometry.mesh import Mesh
from fewmark.geometry.pose import Pose, diagonal
from fewmark.geometry.pose_search import Fits, chain
from fewmark.geometry.registration import Atlas
from fewmark.geometry.samples import Samples
from fewmark.image.edges import strongest_edges

_SAMPLES = 4000
_MOST_MESHES, _MOST_VOLUMES = 10, 3
"""Examples that a detector keeps."""
_WORTH_WARPING = 1.5
"""A rigid fit that costs more than this many times the best is dropped."""
_ON_SURFACE = 0.006
"""Diagonals: a landmark whose labels usually lie this near to their meshes is on the surface."""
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


class Guess(NamedTuple):
    """Where an example's landmarks come to lie on a mesh."""

    cost: float
    points: Array
    mirrored: bool
    share: float
    """Of the example that the mesh has."""
    graft: Graft | None
    """The rest."""


@dataclass(frozen=True, eq=False)
class MeshDetector(Detector):
    references: tuple[Reference, ...]
    """The most typical first."""
    on_surface: Array
    """(n,) of bool."""

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        """None: a mesh can be shown as an image only once its unit is known, and so `guesses` comes first."""
        return []

    def guesses(self, mesh: Mesh, mirror: bool) -> list[Guess]:
        """The first reference gives the likely poses. In each, the reference that fits best is warped onto the mesh."""
        samples = _surface(mesh)
        standard, first = samples.standardising(), self.references[0]
        samples, guesses = samples.moved(standard), []
        fits = first.atlas.poses(samples, mirror)
        for index in fits.distinct(2):
            if fits.costs[index] > _WORTH_WARPING * fits.costs[0]:
                break
            to_model = chain(fits.pose(index), first.frame.inverse())
            own = [one.atlas.search.refined(samples, Fits.of(chain(to_model, one.frame))) for one in self.references]
            reference, fit = min(zip(self.references, own), key=lambda pair: pair[1].costs[0])
            atlas = reference.atlas
            found = atlas.register(samples, fit.pose(0))
            back, lost = chain(standard, found.pose).inverse(), atlas.warped(found.warp)[~found.present]
            graft = Graft(lost.moved(back), atlas.spacing * back.scale) if len(lost) else None
            points = back(found.warp(reference.landmarks, atlas.basis(reference.landmarks)))
            guesses.append(Guess(found.cost, points, found.pose.mirrored, float(found.present.mean()), graft))
        return guesses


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
                if fits.costs[index] <= _WORTH_WARPING * fits.costs[0]:
                    poses.append(chain(one.frame, chain(standard, fits.pose(index)).inverse()))
        return poses


def train_mesh_detector(examples: Sequence[Example], mean: Array, folds: int) -> list[MeshDetector]:
    """The detector of all the examples, and then one without each fold."""
    references, gaps = [], []
    for example in _by_typicality(examples, mean, _MOST_MESHES, folds):
        source = example.scene.source
        assert isinstance(source, MeshSource)
        references.append((example.fold, Reference.of(example, _surface(source.mesh))))
        gap = np.linalg.norm(source.mesh.nearest(example.points) - example.points, axis=1) / diagonal(example.points)
        gaps.append(np.ma.array(gap, mask=~example.known))
        source.release()
    on_surface = np.ma.median(np.ma.array(gaps), axis=0).filled(0) < _ON_SURFACE
    return [MeshDetector(own, on_surface) for own in _per_fold(references, _MOST_MESHES, folds)]


def train_volume_detector(
    examples: Sequence[Example], mean: Array, scans: Sequence[TemplateDetector]
) -> list[VolumeDetector]:
    """One for each of the scans: that of all the examples, and then one without each fold."""
    references = []
    for example in _by_typicality(examples, mean, _MOST_VOLUMES, len(scans) - 1):
        if len(edges := _edges(example.scene)) > 3:
            references.append((example.fold, Reference.of(example, edges)))
        example.scene.release()
    return [VolumeDetector(*pair) for pair in zip(scans, _per_fold(references, _MOST_VOLUMES, len(scans) - 1))]


def _by_typicality(examples: Sequence[Example], mean: Array, count: int, folds: int) -> list[Example]:
    """The most complete, and of those the nearest to the mean: `count` and one to spare, not all of one fold."""
    ranked = sorted(examples, key=lambda one: (-one.known.sum(), np.linalg.norm(one.pose.inverse()(one.points) - mean)))
    return ranked[:count] + [one for one in ranked[count:] if folds and one.fold != ranked[0].fold][:1]


def _per_fold(references: list[tuple[int, Reference]], count: int, folds: int) -> list[tuple[Reference, ...]]:
    return [tuple(one for own, one in references if own != fold)[:count] for fold in [None, *range(folds)]]


def _surface(mesh: Mesh) -> Samples:
    return mesh.sample(5 * _SAMPLES).thinned(_SAMPLES)


def _edges(scene: Scene) -> Samples:
    return strongest_edges(scene.image(colour=False)).thinned(_SAMPLES)
