"""Every option of `fewmark train`, from the command line to a search with the saved model."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
from papers.bodies import bodies, body, scheme, trained

import fewmark
from fewmark.data.specimen import Specimen
from fewmark.formats.curves import write_curves
from fewmark.image.masks import write_mask
from fewmark.image.read import as_image
from fewmark.shape.options import ShapeOptions

BOTH = pytest.mark.parametrize("d", [2, 3])
TWO = {"components": 2}
CHANGES = [
    # The options that are tried, and those that they are added to.
    *(({"alignment": name}, {}) for name in ("unit", "free", "rigid")),
    ({"modes": 2}, {}),
    ({"variance_share": 0.9}, {}),
    ({"noise_variance": 1.0}, {}),
    ({"elastic": 0}, {}),
    ({"elastic_one": 0.2}, {}),
    ({"jackknife": True}, {}),
    ({"elasticity": "springs"}, {}),
    ({"per_example": True}, {}),
    (TWO, {}),
    ({"mixture_error": 0.02}, {}),
    ({"mixture_modes": 1}, TWO),
    *(({"smoothing": name}, TWO) for name in ("draws", "none")),
    *(({"limit": name}, {"modes": 3}) for name in ("box", "ellipsoid")),
    ({"limit": "mixture"}, {"modes": 3, **TWO}),
    ({"plausible_share": 0.5}, {"limit": "ellipsoid", "modes": 1}),
]


def examples(d):
    return [body(d, seed, kind=seed % 2, spread=0.03) for seed in range(6)]


@cache
def baseline(d, finder):
    return trained(examples(d), finder=finder)


@pytest.fixture(scope="module", params=[2, 3])
def labelled(request, tmp_path_factory):
    d, folder = request.param, tmp_path_factory.mktemp("bodies")
    if d == 3:
        pytest.importorskip("SimpleITK")
    specimens = []
    for number, (pixels, points) in enumerate(examples(d)):
        name = f"{number}.{'png' if d == 2 else 'nii'}"
        write_mask(pixels, as_image(pixels, d), folder / name)
        specimens.append(Specimen(name, points, scheme(d)))
    fewmark.write(specimens, folder / "landmarks.csv")
    write_curves(scheme(d), folder / "curves.json")
    return d, [folder / "landmarks.csv", "--curves", folder / "curves.json"]


def flags(options):
    for name, value in options.items():
        yield "--" + name.replace("_", "-")
        if value is not True:
            yield value


def test_no_option_is_left_out():
    assert {name for change, _ in CHANGES for name in change} == {field.name for field in fields(ShapeOptions)}


@pytest.mark.parametrize(("change", "base"), CHANGES, ids=[" ".join(map(str, flags(one))) for one, _ in CHANGES])
def test_an_option_reaches_the_search_through_the_saved_model(cli, labelled, tmp_path, change, base):
    (d, inputs), path, options = labelled, tmp_path / "model.fewmark", base | change
    result = cli("train", *inputs, "--finder", "profile", "--jobs", 1, "-o", path, *flags(options))
    assert result.code == 0, result.err
    locator, shapes = fewmark.load(path), [one.points for one in examples(d)]
    one, odd = body(d, 100, kind=1, spread=0.03), body(d, 101, kind=1.5, spread=0.08)
    fit = locator.locate(one.pixels, box=one.box)
    assert one.error(fit) < 2 and fit.status != "failed" and np.isfinite(fit.radius).all()

    found = locator.locate(odd.pixels, start=odd.points).guess  # so odd that limits matter

    def distance_from(**chosen):
        same = locator.with_shape_model(fewmark.ShapeModel.fit(shapes, **chosen))
        return np.abs(same.locate(odd.pixels, start=odd.points).guess - found).max()

    assert distance_from(**options) < 1e-6
    if change == {"alignment": "rigid"}:
        with pytest.raises(fewmark.FewmarkError, match="rigid shape model"):
            distance_from(**base)
    else:
        assert distance_from(**base) > 1e-6


@BOTH
@pytest.mark.parametrize("finder", ["patch", "profile", "edge"])
def test_each_finder_survives_saving(tmp_path, d, finder):
    locator, one = baseline(d, finder), body(d, 100, spread=0.03)
    locator.save(tmp_path / "model.fewmark")
    loaded = fewmark.load(tmp_path / "model.fewmark")
    assert type(loaded.patches.search.finders[0]).__name__.lower().startswith(finder)
    for fast in False, True:
        fit = loaded.locate(one.pixels, box=one.box, fast=fast)
        assert np.array_equal(fit.guess, locator.locate(one.pixels, box=one.box, fast=fast).guess)
        assert one.error(fit) < 2


@BOTH
def test_a_rigid_model_keeps_its_size(d):
    locator, larger = trained(bodies(d, 4), alignment="rigid", elastic=0), body(d, 100, size=1.15)
    for fast in False, True:
        fits = [one.locate(larger.pixels, box=larger.box, fast=fast) for one in (locator, baseline(d, "patch"))]
        rigid, free = (np.linalg.norm(fit.guess - fit.guess.mean(axis=0)) for fit in fits)
        assert fits[0].pose.scale == pytest.approx(1)
        assert rigid < 0.96 * free
        same = body(d, 100)
        assert same.error(locator.locate(same.pixels, fast=fast)) < 2


@BOTH
@pytest.mark.parametrize("limit", [None, "box", "ellipsoid", "mixture"])
def test_one_example_without_elasticity_can_only_be_posed(d, limit):
    example, one = body(d, 0), body(d, 100)
    fit = trained([example], finder="profile", elastic=0, limit=limit).locate(one.pixels, box=one.box)
    first, second = fewmark.align([example.points, fit.guess]).shapes
    assert first == pytest.approx(second, abs=1e-5)
    assert one.error(fit) < 3


@BOTH
@pytest.mark.parametrize("limit", ["box", "ellipsoid", "mixture"])
def test_a_limit_holds_against_the_image(d, limit):
    model = fewmark.ShapeModel.fit(
        [one.points for one in bodies(d, 30, spread=0.03)], modes=4, limit=limit, plausible_share=0.6
    )
    odd, locator = body(d, 100, kind=1, spread=0.1), baseline(d, "profile")
    held, free = (
        model.scores(locator.with_shape_model(one).locate(odd.pixels, start=odd.points).guess)
        for one in (model, replace(model, limit=None))
    )
    assert model.limit.contains(held, model.variances)
    assert not model.limit.contains(free, model.variances)
