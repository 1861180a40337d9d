import numpy as np
import pytest
from scenes import leaves

import fewmark
from fewmark.features.scene import Pixels, Scene
from fewmark.geometry.spreading import bounds
from fewmark.search.cascade import refine_at_once
from fewmark.search.refine import State, refine
from fewmark.search.search import Problem


@pytest.fixture(scope="module")
def start():
    *examples, (pixels, truth) = leaves(4, seed=0)
    search, calibration = fewmark.train(*zip(*examples), pretrained=False).stages["fast"]
    pose = search.pose_prior.filling(bounds(truth))
    return Problem(search, calibration.thresholds, Scene(Pixels(pixels, 2))), State(pose(search.model.mean), pose)


def test_one_call_gives_what_the_steps_give(start):
    problem, state = start
    at_once = refine_at_once(problem, state)
    for _ in problem.search.finders:
        state = refine(problem, state)
    np.testing.assert_allclose(at_once.points, state.points, atol=1e-3)
    np.testing.assert_allclose(at_once.matches, state.matches, atol=1e-4)
    np.testing.assert_allclose(at_once.posterior.covariances, state.posterior.covariances, atol=1e-4)


def test_pins_are_left_to_the_steps(start):
    problem, state = start
    assert refine_at_once(problem._replace(pins=state.points), state) is None
