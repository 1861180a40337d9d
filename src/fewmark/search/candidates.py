"""Where a search begins: at the detector's candidates, in a box, or through pinned points."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.features.protocol import lattice
from fewmark.finders.protocol import Candidate
from fewmark.geometry.pose import Pose
from fewmark.search.refine import State, rms_distance
from fewmark.search.search import Problem
from fewmark.search.settings import EXPECTED, USUAL

_MOST_LOOK_ALIKES = 100


class Registrar(ABC):
    """A detector that needs no list of poses to try, and that has the last word on the fit."""

    @abstractmethod
    def start(self, problem: Problem) -> tuple[Problem, list[Candidate]]: ...

    @abstractmethod
    def finish(self, problem: Problem, state: State) -> State: ...


class Attempt(NamedTuple):
    """One range of poses."""

    problem: Problem
    """Made ready for it."""
    candidates: list[Candidate]
    poses: Sequence[Pose] = ()
    """Starts that need no detector."""
    range: int = USUAL


def attempts(problem: Problem) -> Iterator[Attempt]:
    """From the likeliest poses to the rarest. Each is scanned only when it is asked for."""
    search, box, prior = problem.search, problem.box, problem.search.pose_prior
    if isinstance(search.detector, Registrar):
        yield Attempt(*search.detector.start(problem))
        return
    poses = [prior.filling(box)] if box is not None else [] if problem.pins is None else prior.through(problem.pins)
    scale = prior.scale / 1.2 if box is None else poses[0].scale
    problem = problem.focused(scale, box)
    grid = problem.scene.grid
    at_once = search.settings.at_once and prior.is_steady and problem.pins is None and not search.detector.context_reach
    if at_once and (expected := poses or prior.expected(grid)):
        yield Attempt(problem, [], expected, EXPECTED)
        poses = []
    slack = 0 if box is None else prior.settings.box_slack * math.dist(*box)
    corners = grid.corners if box is None else box.mean(axis=0) + slack * lattice([1] * box.shape[1])
    for ranges in search.settings.ranges:
        matrices = [matrix for range_ in ranges for matrix in prior.matrices(range_, grid, box)]
        if USUAL not in ranges:
            poses, least = [], min((math.hypot(*matrix[0]) for matrix in matrices), default=scale)
            if box is None and least < scale:
                scale, problem = least, problem.focused(least)
        candidates = search.detector.candidates(problem.scene, matrices, corners) if matrices else []
        if USUAL in ranges and not (candidates or poses):
            poses = [Pose(prior.turn * scale, corners.mean(axis=0))]
        yield Attempt(problem, candidates, poses, ranges[0])


def starts(
    problem: Problem, candidates: Sequence[Candidate], first: Sequence[Pose] = (), breadth: int = 1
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
        promise = [one.strength + 2 * context(problem, state) for one, state in zip(candidates, rivals)]
        order = np.argsort(pose_costs(problem, rivals) - promise, kind="stable")
        ordered = chain(states, (rivals[index] for index in order))
        states = list(islice(distinct(ordered, settings.same_start * search.finders[0].step), most))
    if settings.class_starts and len(search.classes) > 1:
        states += [State(states[0].pose(one.mean), states[0].pose) for one in search.classes]
    return states


def pose_costs(problem: Problem, states: Sequence[State]) -> Array:
    grid = None if problem.placed else problem.scene.grid
    return problem.search.pose_prior.costs(
        [one.pose for one in states], [one.points for one in states], grid, problem.box
    )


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
