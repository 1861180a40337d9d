"""Labels that leave the model's matrices singular give a sound locator or a clear error."""

import numpy as np
import pytest
from papers.bodies import Body, bodies, body, trained

import fewmark
from fewmark.errors import FewmarkError


def on_a_line(points):
    return points[0] + np.linspace(0, 1, 5)[:, None] * (points[len(points) // 2] - points[0])


def in_a_plane(points):
    return np.vstack([on_a_line(points), points[len(points) // 4]])


def doubled(points):
    return np.repeat(points[::2], 2, axis=0)


LABELS = {
    "collinear": on_a_line,
    "coplanar": in_a_plane,
    "coincident": doubled,
    "two points": lambda points: on_a_line(points)[::4],
    "duplicates": lambda points: points,
}
OPTIONS = {
    "defaults": {},
    "springs": {"elasticity": "springs", "per_example": True, "limit": "box", "finder": "profile"},
    "plain": {"elastic": 0, "alignment": "rigid", "limit": "ellipsoid", "finder": "profile"},
}


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("options", OPTIONS)
def test_a_sound_locator(tmp_path, d, labels, options):
    chosen = [body(d, 0)] * 3 if labels == "duplicates" else bodies(d, 3)
    examples = [Body(one.pixels.copy(), LABELS[labels](one.points)) for one in chosen]
    curves = labels in ("duplicates", "coincident")
    trained(examples, curves, **OPTIONS[options]).save(tmp_path / "model.fewmark")
    locator, one = fewmark.load(tmp_path / "model.fewmark"), examples[0]
    assert locator.expected_error is None if labels == "duplicates" else np.isfinite(locator.expected_error)
    for where in {"box": one.box}, {"start": one.points + 1}, {"fast": True}:
        fit = locator.locate(one.pixels, **where)
        assert all(np.isfinite(part).all() for part in (fit.guess, fit.score, fit.doubt))
        if curves or "fast" not in where:  # with no start, a few points on a smooth body may be no better than chance
            assert all(np.isfinite(part).all() for part in (fit.points, fit.radius, fit.covariance))
        if curves:  # a few points can slide anywhere on a smooth body
            assert one.error(fit) < max(4, 2 * (locator.expected_error or 0))
    other = locator.locate(body(d, 100).pixels)
    assert np.isfinite(other.guess).all()


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize(
    ("options", "message"),
    [({"components": 2}, "shapes that differ"), ({"jackknife": True}, "3 different shapes")],
)
def test_copies_cannot_stand_in_for_examples(d, options, message):
    with pytest.raises(FewmarkError, match=message):
        trained([body(d, 0)] * 4, **options)


@pytest.mark.parametrize("d", [2, 3])
def test_landmarks_all_in_one_place_are_refused_by_name(d):
    first, second = bodies(d, 2)
    with pytest.raises(FewmarkError, match="image 2"):
        trained([first, Body(second.pixels, 0 * second.points + 9)])
