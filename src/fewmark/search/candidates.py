"""Where a search begins: at the detector's candidates, in a box, or through pinned points."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from fewmark.features.protocol import lattice
from fewmark.finders.protocol import Candidate
from fewmark.finders.registration import MeshDetector
from fewmark.geometry.pose import Pose
from fewmark.search.meshes import registered
from fewmark.search.refine import State, rms_distance
from fewmark.search.search import Problem

_MOST_LOOK_ALIKES = 100


def scans(problem: Problem) -> Iterator[tuple[Problem, list[Candidate]]]:
    """For each wider range of poses, the problem made ready for it, and its candidates."""
    search, box, prior = problem.search, problem.box, problem.search.pose_prior
    if isinstance(search.detector, MeshDetector):
        yield registered(problem, search.detector)
        return
    scale = prior.scale / 1.2 if box is None else prior.filling(box).scale
    problem = problem.focused(scale, box)
    if box is not None and not search.settings.scan_box and prior.is_steady:
        yield problem, []
        return
    grid = problem.scene.grid
    slack = 0 if box is None else prior.settings.box_slack * math.dist(*box)
    corners = grid.corners if box is None else box.mean(axis=0) + slack * lattice([1] * box.shape[1])
    for widened, ranges in enumerate(search.settings.ranges):
        matrices = [matrix for range_ in ranges for matrix in prior.matrices(range_, grid, box)]
        least = min((math.hypot(*matrix[0]) for matrix in matrices), default=scale)
        if widened and box is None and least < scale:
            scale, problem = least, problem.focused(least)
        yield problem, search.detector.candidates(problem.scene, matrices, corners) if matrices else []


def given_poses(problem: Problem, candidates: Sequence[Candidate]) -> list[Pose]:
    """Those that the caller's box or pins suggest, and the middle of the image if nothing does."""
    prior = problem.search.pose_prior
    if problem.box is not None:
        return [prior.filling(problem.box)]
    poses = [] if problem.pins is None else prior.through(problem.pins)
    return poses if poses or candidates else [Pose(prior.turn * prior.scale, problem.scene.grid.corners.mean(axis=0))]


def starts(
    problem: Problem, candidates: Sequence[Candidate], breadth: int = 1, first: Sequence[Pose] = ()
) -> list[State]:
    """The poses `first`, and then the most promising of the candidates that differ."""
    search, settings, mean = problem.search, problem.search.settings, problem.search.model.mean
    most, states = settings.starts[0] * breadth, [State(pose(mean), pose) for pose in first]
    if candidates:
        if search.detector.context_reach:
            candidates = candidates[:_MOST_LOOK_ALIKES]
        else:
            least = min(settings.rival * candidates[0].strength, candidates[0].strength)
            candidates = [one for one in candidates[: 8 * most] if one.strength >= least]
        rivals = [State(one.pose(mean) if one.points is None else one.points, one.pose) for one in candidates]
        promise = [
            one.strength - pose_cost(problem, state) + 2 * context(problem, state)
            for one, state in zip(candidates, rivals)
        ]
        ordered = chain(states, (rivals[index] for index in np.argsort(np.negative(promise), kind="stable")))
        states = list(islice(distinct(ordered, settings.same_start * search.finders[0].step), most))
    if settings.class_starts and len(search.classes) > 1:
        states += [State(states[0].pose(one.mean), states[0].pose) for one in search.classes]
    return states


def pose_cost(problem: Problem, state: State) -> float:
    grid = None if problem.placed else problem.scene.grid
    return problem.search.pose_prior.cost(state.pose, state.points, grid, problem.box)


def context(problem: Problem, state: State) -> float:
    return problem.search.settings.context * problem.search.detector.context(problem.scene, state.pose)


def distinct(states: Iterable[State], gap: float) -> Iterator[State]:
    """Without those that lie within `gap`, in the model's frame, of an earlier one."""
    kept: list[State] = []
    for state in states:
        apart = gap * state.pose.scale
        if all(rms_distance(state.points, other.points) > apart for other in kept):
            kept.append(state)
            yield state
