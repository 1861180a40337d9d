from dataclasses import fields

import numpy as np
import pytest
from PIL import Image
from scenes import error, leaves, mask_face
from scipy.ndimage import map_coordinates

import fewmark
from fewmark import FewmarkError
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.demo.leaves import SCHEME
from fewmark.features.protocol import Extractor
from fewmark.image.grid import Image as Picture
from fewmark.shape.options import ShapeOptions

OPTIONS = [
    *({"alignment": name} for name in ("unit", "free", "rigid")),
    *({"modes": 2}, {"variance_share": 0.9}, {"noise_variance": 1.0}),
    *({"elastic": 0, "components": 1}, {"elastic_one": 0.2}, {"jackknife": True}),
    *({"elasticity": "springs"}, {"per_example": True}),
    *({"components": 2, "mixture_modes": 1, "smoothing": "none"}, {"mixture_error": 0.02}),
    *({"limit": name, "modes": 3, "plausible_share": 0.9} for name in ("box", "ellipsoid", "mixture")),
    *({"finder": "profile"}, {"finder": "edge"}, {"mirror": False}, {"tolerance": "3px"}, {"pretrained": True}),
]


def test_every_shape_option_is_tried():
    assert {name for options in OPTIONS for name in options} >= {field.name for field in fields(ShapeOptions)}


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_radii_cover_fresh_leaves_under_any_option(unseen, options, request):
    if options.get("pretrained"):
        request.getfixturevalue("weights")
    locator = fewmark.train(*zip(*leaves(5, seed=11)), scheme=SCHEME, **{"pretrained": False} | options)
    fits = [locator.locate(pixels) for pixels, _ in unseen]
    assert np.mean([np.linalg.norm(f.guess - t, axis=1) <= f.radius for f, (_, t) in zip(fits, unseen)]) >= 0.75
    errors = [error(fit.guess, truth) for fit, (_, truth) in zip(fits, unseen)]
    assert locator.expected_error > min(np.median(errors), 20) / 1.5  # no error counts for more in it


@pytest.mark.parametrize("draw", [mask_face, lambda rng: leaves(1, rng.integers(99))[0]])
def test_spelling_out_a_default_changes_nothing(draw, tmp_path):
    rng = np.random.default_rng(0)
    examples = list(zip(*(draw(rng) for _ in range(3))))
    fewmark.train(*examples).save(tmp_path / "plain")
    fewmark.train(*examples, alignment="tangent", elasticity="smooth", jackknife=False).save(tmp_path / "spelt")
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "spelt").read_bytes()


def test_a_scheme_in_another_order_keeps_each_name_on_its_point(unseen, tmp_path):
    specimens = []
    for number, (pixels, points) in enumerate(leaves(3, seed=2)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        specimens.append(Specimen(f"{number}.png", points, SCHEME, tmp_path / f"{number}.png"))
    locator = fewmark.train(specimens, scheme=Scheme(SCHEME.names[::-1]))
    assert error(locator.locate(unseen[0][0]).points[::-1], unseen[0][1]) < 1


def test_copies_of_an_array_do_not_vouch_for_each_other():
    images, points = zip(*leaves(3, seed=2))
    once, twice = (fewmark.train([one.copy() for one in images * times], points * times) for times in (1, 2))
    assert twice.expected_error > 0.7 * once.expected_error


def test_a_shape_model_of_another_kind_is_refused(locator):
    shapes = [points for _, points in leaves(4, seed=3)]
    with pytest.raises(FewmarkError, match="rigid"):
        locator.with_shape_model(fewmark.ShapeModel.fit(shapes, alignment="rigid"))
    with pytest.raises(FewmarkError, match=r"\(17, 2\)"):
        locator.with_shape_model(fewmark.ShapeModel.fit(np.array(shapes)[:, :5]))


class GreyValues(Extractor):
    """Seven by seven raw grey values."""

    def describe(self, scene, patches, offsets):
        image, cells = scene.image(colour=False), 1.5 * (np.indices((7, 7)).reshape(2, -1).T - 3)
        places = patches.centres[:, None, None] + (offsets[:, :, None] + cells) @ patches.frames.mT[:, None]
        values = map_coordinates(image.grey, image.to_indices(places).T[::-1], np.float32, 1, "nearest").T
        values = values - values.mean(axis=2, keepdims=True)
        return values / (np.linalg.norm(values, axis=2, keepdims=True) + 1)


def test_an_extractor_from_outside_trains_and_locates(unseen, tmp_path):
    locator = fewmark.train(*zip(*leaves(4, seed=0)), extractor=GreyValues(), pretrained=False)
    for pixels, truth in unseen[:2]:
        assert error(locator.locate(pixels).points, truth) < 1.5
    with pytest.raises(FewmarkError, match="your own GreyValues"):
        locator.save(tmp_path / "model.fewmark")


def in_hue(pixels):
    """The same picture in red against green, at one brightness."""
    shift = (pixels[..., None] - 128.0) / 128 * [90, -90 * 0.299 / 0.587, 0]
    return np.rint(128 + shift).astype(np.uint8)


def test_an_object_that_differs_only_in_hue_is_found(unseen):
    images, points = zip(*leaves(3, seed=2))
    locator = fewmark.train([in_hue(pixels) for pixels in images], points, pretrained=False)
    assert np.ptp(np.asarray(Image.fromarray(in_hue(images[0])).convert("L"))) <= 1
    for pixels, truth in unseen[:3]:
        assert error(locator.locate(in_hue(pixels)).points, truth) < 1


def test_colour_and_grey_models_work_on_each_other_s_images(locator):
    coloured = fewmark.train(*zip(*leaves(3, seed=2, colour=True)))
    for pixels, truth in leaves(2, seed=3, colour=True):
        assert error(locator.locate(pixels).points, truth) < 1
        assert error(coloured.locate(np.asarray(Image.fromarray(pixels).convert("L"))).points, truth) < 1


def squashed(pixels, points):
    """With pixels twice as tall as wide."""
    picture = Picture(np.asarray(Image.fromarray(pixels).reduce((1, 2))), np.eye(3), spacing=(0.1, 0.2))
    return picture, (points + 0.5) / [1, 2] - 0.5


def test_oblong_pixels_are_searched_as_square_ones(locator, unseen):
    picture, truth = squashed(*unseen[0])
    fit = locator.locate(picture, box=[truth.min(axis=0), truth.max(axis=0)], pinned={SCHEME.names[0]: truth[0]})
    assert error(fit.points, truth) < 1 and fit.points[0] == pytest.approx(truth[0])
    assert np.median(fit.covariance[1:, 1, 1] / fit.covariance[1:, 0, 0]) < 0.6
    from_oblong = fewmark.train(*zip(*(squashed(*leaf) for leaf in leaves(3, seed=2))))
    assert error(from_oblong.locate(unseen[1][0]).points, unseen[1][1]) < 1


@pytest.mark.parametrize(
    ("misread", "message"),
    [
        (lambda points: points * [1, -1] + [0, 255], "--y-up"),
        (lambda points: points[:, ::-1], "x and y seem to be swapped"),
        (lambda points: points * 0.75, r"multiplied by about 1\.3"),
        (lambda points: points * 0.2, r"multiplied by about (4\.9|5\.0)"),
        (lambda points: points / 72, "pixels wide|multiplied by about 7"),
    ],
)
def test_labels_that_do_not_fit_their_images_are_refused_with_the_cause(misread, message):
    images, points = zip(*leaves(4, seed=12))
    with pytest.raises(FewmarkError, match=message):
        fewmark.train(images, [misread(one) for one in points])


def test_one_label_in_inches_is_refused():
    ((pixels, points),) = leaves(1, seed=12)
    with pytest.raises(FewmarkError, match=r"only 3 pixels wide"):
        fewmark.train([pixels], [points / 72])


def test_labels_that_ignore_the_exif_orientation_are_refused(tmp_path):
    images, points = zip(*leaves(4, seed=12))
    (exif := Image.Exif())[0x0112] = 6
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(tmp_path / f"{number}.jpg", exif=exif, quality=95)
    with pytest.raises(FewmarkError, match="EXIF"):
        fewmark.train([tmp_path / f"{number}.jpg" for number in range(4)], points)


def test_y_up_mends_what_the_command_refuses(cli, tmp_path):
    rows = ["image,landmark,x,y"]
    for number, (pixels, points) in enumerate(leaves(4, seed=12)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        rows += [f"{number}.png,p{index},{x},{255 - y}" for index, (x, y) in enumerate(points)]
    (tmp_path / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    words = "train", tmp_path / "labels.csv", "--images", tmp_path, "-o", tmp_path / "model.fewmark"
    refused = cli(*words)
    assert refused.code == 1 and "labels.csv" in refused.err and "--y-up" in refused.err
    assert cli(*words, "--y-up").code == 0 and fewmark.load(tmp_path / "model.fewmark").expected_error < 1


def test_unlabelled_images_go_with_the_users_choice_of_elasticity():
    images, points = zip(*leaves(20, seed=4))
    locator = fewmark.train(images[:3], points[:3], unlabelled=images[3:-1], jackknife=True, pretrained=False)
    assert error(locator.locate(images[-1]).points, points[-1]) < 1
