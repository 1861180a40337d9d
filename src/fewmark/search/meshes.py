"""What the search of a mesh adds: its start by registration, and its end on the surface.

A part that is broken off is filled in from an example, so that the landmarks beside the break see their usual
surroundings. Those that are then found on the filling are missing, and the shape model places them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.features.distance_field import Graft, MeshSource
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate, Detector, Example, Observation
from fewmark.finders.registration import SAMPLES, WORTH_TRYING, Reference, by_typicality, per_fold
from fewmark.geometry.boundary import unit
from fewmark.geometry.mesh import Mesh
from fewmark.geometry.pose import diagonal, fit_pose
from fewmark.geometry.pose_search import Fits, chain
from fewmark.geometry.registration import Atlas, covered
from fewmark.geometry.samples import Samples, in_main_pieces
from fewmark.geometry.spreading import bounds
from fewmark.search.candidates import Registrar
from fewmark.search.refine import Footing, State, conclude
from fewmark.search.search import Problem

_MOST_MESHES = 10
_POOR, _TRIMMING = 0.007, 1.5
"""The cost from which a part of the mesh may be set aside, and the factor by which that must cut it."""
_ON_SURFACE = 0.006
"""Diagonals: a landmark whose labels usually lie this near to their meshes is on the surface."""
_OTHER_HAND = 1.1
"""A hand that no example had counts as this many times as costly. A nearly symmetric object then keeps its sides."""
_RIVAL = 1.1
"""Registrations up to this many times as costly as the best are searched from too."""
_BY_A_BREAK = 0.055
"""Diagonals: a landmark this near to a filling is marked too, since its place may be just beyond the break."""
_FEWEST_PRESENT = 3
_DRIFT = 0.45
"""Nine in ten missing landmarks are placed within this share of their distance from what is left."""
_UNLIKE = 0.022
"""A higher cost, over the share of the object that is there, lowers the score: patches are too easily pleased."""
_COST = "registration's cost"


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
class MeshDetector(Detector, Registrar):
    references: tuple[Reference, ...]
    """The most typical first."""
    on_surface: Array
    """(n,) of bool."""

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        """None: a mesh can be shown as an image only once its unit is known, and so `start` comes first."""
        return []

    def start(self, problem: Problem) -> tuple[Problem, list[Candidate]]:
        """The problem, made ready round the best registration, and the candidates."""
        search, source = problem.search, _source(problem.scene)
        prior, both_hands = search.model.gaussian, (np.linalg.det(search.poses.turns) < 0).any()
        guesses = [
            one._replace(cost=one.cost * (_OTHER_HAND if one.mirrored and not both_hands else 1) + 1e-12)
            for one in self.guesses(source.mesh, search.poses.mirror)
        ]
        guesses.sort(key=lambda one: one.cost)
        best = guesses[0]
        rivals = [one for one in guesses if one.cost <= _RIVAL * best.cost]
        poses = [fit_pose(prior.mean, one.points, None, prior.scaling, one.mirrored) for one in rivals]
        candidates = [Candidate(best.cost / one.cost, pose, one.points) for one, pose in zip(rivals, poses)]
        problem = problem._replace(scene=Scene(source.with_graft(best.graft)), box=None)
        problem = problem.focused(poses[0].scale, bounds(best.points))
        problem.scene.cached(_COST, lambda: best.cost / best.share)
        return problem, candidates

    def finish(self, problem: Problem, state: State) -> State:
        """The state without what was seen of missing landmarks, and with the others' feet on the surface."""
        search, source = problem.search, _source(problem.scene)
        points, size = conclude(search, state, problem.pins)[1].points, search.pose_prior.size * state.pose.scale
        gaps = np.linalg.norm(source.mesh.nearest(points) - points, axis=1) / size
        to_graft = scipy.spatial.KDTree(source.graft.samples.points).query(points)[0] / size if source.graft else np.inf
        missing = to_graft < gaps
        if np.count_nonzero(~missing) < min(_FEWEST_PRESENT, len(points)):
            return state._replace(matches=tuple(np.zeros(len(points)) for _ in state.matches))
        drifts, likeness = missing * _DRIFT * gaps, _UNLIKE / max(problem.scene.cached(_COST, float), _UNLIKE)
        # The filling says roughly where they are, and many of them say it no better than a few.
        variances = (size * (drifts + _BY_A_BREAK / 3)) ** 2 * max(missing.sum() / 10, 1)
        *coarse, last = (seen.times(~missing) for seen in state.observations)
        vague = (missing / variances)[:, None, None] * np.eye(3)
        last = Observation(np.where(missing[:, None], points, last.points), last.precisions + vague)
        matches = tuple(np.where(missing, np.nan, likeness * values) for values in state.matches)
        state = State(state.points, state.pose, (*coarse, last), matches)
        points = conclude(search, state, problem.pins)[1].points
        free = self.on_surface & ~missing & (True if problem.pins is None else np.isnan(problem.pins[:, 0]))
        feet = source.mesh.nearest(points)
        broken = missing | (to_graft < _BY_A_BREAK)
        return state._replace(footing=Footing(feet, unit(points - feet) * free[:, None], broken, drifts))

    def guesses(self, mesh: Mesh, mirror: bool) -> list[Guess]:
        """If none is good, the mesh may hold more than the object, which is then looked for as a fragment of it."""
        samples = _surface(mesh)
        guesses = self._registered(samples, mirror)
        if min(one.cost for one in guesses) < _POOR:
            return guesses
        scan, example = samples.moved(samples.standardising()), self.references[0].atlas.samples
        pose = Atlas(scan).poses(example, mirror).pose(0)
        wanted = covered(pose.inverse()(scan.points), example.points)
        if not 0.2 < wanted.mean() < 0.95:
            return guesses
        return guesses + [one._replace(cost=_TRIMMING * one.cost) for one in self._registered(samples[wanted], mirror)]

    def _registered(self, samples: Samples, mirror: bool) -> list[Guess]:
        """The first reference gives the likely poses. In each, the reference that fits best is warped onto the mesh."""
        standard, first = samples.standardising(), self.references[0]
        samples, guesses = samples.moved(standard), []
        fits = first.atlas.poses(samples, mirror)
        for index in fits.distinct(3):
            if fits.costs[index] > WORTH_TRYING * fits.costs[0]:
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


def train_mesh_detector(examples: Sequence[Example], mean: Array, folds: int) -> list[MeshDetector]:
    """The detector of all the examples, and then one without each fold."""
    references, gaps = [], []
    for example in by_typicality(examples, mean, _MOST_MESHES, folds):
        source = _source(example.scene)
        references.append((example.fold, Reference.of(example, _surface(source.mesh))))
        gap = np.linalg.norm(source.mesh.nearest(example.points) - example.points, axis=1) / diagonal(example.points)
        gaps.append(np.ma.array(gap, mask=~example.known))
        source.release()
    on_surface = np.ma.median(np.ma.array(gaps), axis=0).filled(0) < _ON_SURFACE
    return [MeshDetector(own, on_surface) for own in per_fold(references, _MOST_MESHES, folds)]


def _surface(mesh: Mesh) -> Samples:
    samples = mesh.sample(5 * SAMPLES)
    return samples[in_main_pieces(samples.points)].thinned(SAMPLES)


def _source(scene: Scene) -> MeshSource:
    assert isinstance(scene.source, MeshSource)
    return scene.source
