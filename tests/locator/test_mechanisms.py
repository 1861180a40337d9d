"""Each mechanism of the search has a case that it alone gets right, or quicker."""

import numpy as np
import pytest
from scenes import error, leaves, mask_face, rough_box, teeth, without
from scipy.ndimage import gaussian_filter

import fewmark
from fewmark.demo.leaves import draw_tray
from fewmark.finders.patch import PatchFinder
from fewmark.finders.scanning import Template
from fewmark.search.settings import USUAL


def cluttered(seed):
    """A leaf in any pose, under blotches."""
    rng = np.random.default_rng(seed)
    pose = {"angle": rng.choice([0, rng.uniform(0, 360)]), "scale": rng.uniform(0.55, 1.1), "mirrored": seed % 3 == 0}
    pixels, truth = leaves(1, seed, **pose)[0]
    return pixels + rng.uniform(0, 500) * gaussian_filter(rng.normal(size=pixels.shape), 4), truth


CASES = {
    "several starts": ({"starts": (1,)}, [16, 107]),
    "more after a wide scan": ({"breadth": 1}, [37, 138]),
    "the mirror image": ({"reflect": False}, [21, 72, 285, 318]),
    "widening": ({"ranges": ((USUAL,),)}, [1, 6, 7]),
}


@pytest.mark.parametrize(("changes", "seeds"), CASES.values(), ids=CASES)
def test_hard_leaves_are_lost_without(locator, changes, seeds):
    def errors(one):
        return np.mean([error(one.locate(pixels).guess, truth) for pixels, truth in map(cluttered, seeds)])

    assert errors(locator) < 2 and errors(without(locator, **changes)) > 4


@pytest.fixture
def count(monkeypatch):
    def calls(kind, name, work):
        made, method = [], getattr(kind, name)
        with monkeypatch.context() as patched:
            patched.setattr(kind, name, lambda *arguments: made.append(1) or method(*arguments))
            work()
        return len(made)

    return calls


def test_the_expected_pose_spares_scans(locator, unseen, count):
    def scans(one):
        return count(Template, "scan", lambda: [one.locate(pixels) for pixels, _ in unseen])

    assert scans(locator) < len(unseen) / 2 < scans(without(locator, at_once=0.0))


def test_a_second_run_of_the_regressors_spares_scans(locator, count):
    def scans(one):
        return count(
            Template, "scan", lambda: [one.locate(pixels, fast=True) for pixels, _ in map(cluttered, range(40))]
        )

    assert scans(locator) < scans(without(locator, retry=False))


@pytest.mark.parametrize("changes", [{"pace": 0.0}, {"reflection_pace": 0.0}], ids=str)
def test_rivals_that_fall_behind_are_given_up(count, changes):
    locator, (pixels, _) = (
        fewmark.train(*zip(*leaves(1, seed=3)), pretrained=False),
        draw_tray(np.random.default_rng(1), 1),
    )
    pixels = pixels + 300 * gaussian_filter(np.random.default_rng(0).normal(size=pixels.shape), 6)
    looks = [
        count(PatchFinder, "look", lambda one=one: one.locate_all(pixels))
        for one in (locator, without(locator, **changes))
    ]
    assert looks[0] < looks[1]


def test_the_usual_place_decides_between_two_specimens(locator, unseen):
    pixels, truth = unseen[0]
    both = np.hstack([pixels + np.random.default_rng(0).normal(0, 25, pixels.shape), pixels])

    def left_only(leaf):
        return np.hstack([leaf[0], np.full_like(pixels, leaf[0].mean())]), leaf[1]

    trained = without(fewmark.train(*zip(*map(left_only, leaves(4, seed=0)))), at_once=0.0)
    assert (
        error(trained.locate(both).points, truth)
        < 2
        < error(without(trained, place_cost=0.0).locate(both).points, truth)
    )


def test_the_surroundings_keep_a_row_from_slipping():
    rng = np.random.default_rng(0)
    locator, rows = (
        fewmark.train(*zip(*(teeth(rng) for _ in range(5))), pretrained=False),
        [teeth(rng) for _ in range(8)],
    )
    worst = [
        max(error(one.locate(p).guess, truth) for p, truth in rows) for one in (locator, without(locator, context=0.0))
    ]
    assert worst[0] < 2 and worst[1] > 15


def test_a_box_keeps_a_row_from_slipping():
    rng = np.random.default_rng(0)
    locator = without(fewmark.train(*zip(*(teeth(rng) for _ in range(5))), pretrained=False), context=0.0)
    rows = [(pixels, truth, rough_box(truth, rng)) for pixels, truth in (teeth(rng) for _ in range(20))]
    slips = [
        sum(error(one.locate(p, box=b).guess, t) > 10 for p, t, b in rows)
        for one in (locator, without(locator, box_cost=0.0))
    ]
    assert slips[0] < slips[1]


@pytest.mark.parametrize(("cost", "other"), [("mirror_cost", "turn_cost"), ("turn_cost", "mirror_cost")])
def test_either_cost_keeps_the_labelled_side(cost, other):
    rng = np.random.default_rng(0)
    faces = [(pixels, np.delete(points, 9, axis=0)) for pixels, points in (mask_face(rng) for _ in range(12))]
    locator = without(fewmark.train(*zip(faces[0]), pretrained=False), **{other: 0.0})
    swaps = [sum(one.locate(p).mirrored for p, _ in faces[1:]) for one in (locator, without(locator, **{cost: 0.0}))]
    assert swaps[0] == 0 < swaps[1]


def test_a_close_call_between_hands_is_doubted():
    rng, side = np.random.default_rng(0), [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11]
    faces = [(pixels, points[side]) for pixels, points in (mask_face(rng) for _ in range(12))]
    other = [(pixels[:, ::-1], points * [-1, 1] + [255, 0]) for pixels, points in faces[2:4]]
    locator = fewmark.train(*zip(*faces[:2], faces[4], *other), pretrained=False)
    doubts = [
        sum(one.locate(p).reason == "side unclear" for p, _ in faces[5:])
        for one in (locator, without(locator, reflect=False, starts=(1,)))
    ]
    assert doubts[0] > doubts[1] == 0
