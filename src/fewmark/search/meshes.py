"""What the search of a mesh adds: its start by registration, and its end on the surface.

A part that is broken off is filled in from an example, so that the landmarks beside the break see their usual
surroundings. Those that are then found on the filling are missing, and the shape model places them.
"""

import numpy as np

from fewmark.features.distance_field import MeshSource
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate, Observation
from fewmark.finders.registration import MeshDetector
from fewmark.geometry.boundary import unit
from fewmark.geometry.pose import fit_pose
from fewmark.geometry.spreading import bounds
from fewmark.search.refine import Footing, State, conclude
from fewmark.search.search import Problem

_OTHER_HAND = 1.1
"""A hand that no example had counts as this many times as costly. A nearly symmetric object then keeps its sides."""
_RIVAL = 1.2
"""Registrations up to this many times as costly as the best are searched from too."""
_BY_A_BREAK = 0.04
"""Diagonals: a landmark this near to a filling is marked too, since its place may be just beyond the break."""
_FEWEST_PRESENT = 3
_DRIFT = 0.35
"""Nine in ten missing landmarks are placed within this share of their distance from what is left."""
_UNLIKE = 0.022
"""A higher cost, over the share of the object that is there, lowers the score: patches are too easily pleased."""
_COST = "registration's cost"


def registered(problem: Problem, detector: MeshDetector) -> tuple[Problem, list[Candidate]]:
    """The problem, made ready round the best registration, and the candidates."""
    search, mesh = problem.search, _source(problem).mesh
    prior, both_hands = search.model.gaussian, (np.linalg.det(search.poses.turns) < 0).any()
    guesses = [
        one._replace(cost=one.cost * (_OTHER_HAND if one.mirrored and not both_hands else 1) + 1e-12)
        for one in detector.guesses(mesh, search.poses.mirror)
    ]
    guesses.sort(key=lambda one: one.cost)
    best = guesses[0]
    candidates = [
        Candidate(best.cost / one.cost, fit_pose(prior.mean, one.points, None, prior.scaling, one.mirrored), one.points)
        for one in guesses
        if one.cost <= _RIVAL * best.cost
    ]
    problem = problem._replace(scene=Scene(MeshSource(mesh, best.graft)), box=None)
    problem = problem.focused(candidates[0].pose.scale, bounds(best.points))
    problem.scene.cached(_COST, lambda: best.cost / best.share)
    return problem, candidates


def on_surface(problem: Problem, detector: MeshDetector, state: State) -> State:
    """The state without what was seen of missing landmarks, and with the others' feet on the surface."""
    from scipy.spatial import KDTree

    search, source = problem.search, _source(problem)
    points, size = conclude(search, state, problem.pins)[1].points, search.pose_prior.size * state.pose.scale
    gaps = np.linalg.norm(source.mesh.nearest(points) - points, axis=1) / size
    to_graft = KDTree(source.graft.samples.points).query(points)[0] / size if source.graft else np.inf
    missing = to_graft < gaps
    if np.count_nonzero(~missing) < min(_FEWEST_PRESENT, len(points)):
        return state._replace(matches=tuple(np.zeros(len(points)) for _ in state.matches))
    drifts, likeness = missing * _DRIFT * gaps, _UNLIKE / max(problem.scene.cached(_COST, float), _UNLIKE)
    # The filling says roughly where they are, and many of them say it no better than a few.
    variances = (size * (drifts + _BY_A_BREAK / 2)) ** 2 * max(missing.sum() / 10, 1)
    *coarse, last = (seen.times(~missing) for seen in state.observations)
    vague = (missing / variances)[:, None, None] * np.eye(3)
    last = Observation(np.where(missing[:, None], points, last.points), last.precisions + vague)
    matches = tuple(np.where(missing, np.nan, likeness * values) for values in state.matches)
    state = State(state.points, state.pose, (*coarse, last), matches)
    points = conclude(search, state, problem.pins)[1].points
    free = detector.on_surface & ~missing & (True if problem.pins is None else np.isnan(problem.pins[:, 0]))
    feet = source.mesh.nearest(points)
    broken = missing | (to_graft < _BY_A_BREAK)
    return state._replace(footing=Footing(feet, unit(points - feet) * free[:, None], broken, drifts))


def _source(problem: Problem) -> MeshSource:
    assert isinstance(problem.scene.source, MeshSource)
    return problem.scene.source
