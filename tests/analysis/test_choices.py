from dataclasses import replace

import numpy as np
import pytest
from populations import population, posed

from fewmark import FewmarkError, Scheme, Specimen
from fewmark.analysis import analyse, read_links
from fewmark.data.scheme import Curve

SCHEME = Scheme(tuple("abcdefghijkl"), (Curve((0, 1, 2, 3)),))
PAIRS = [(0, 4), (1, 5), (2, 6), (3, 7)]


def specimens_of(shapes, **fields):
    return [Specimen(f"s{number}", shape, SCHEME, **fields) for number, shape in enumerate(shapes)]


def test_a_ruler_gives_sizes_and_stays_out_of_the_shapes_like_what_is_omitted():
    shapes = population(6)
    shapes[:, 1] = np.nan
    shapes[:, 11] = shapes[:, 10] + np.outer(np.arange(1, 7), [30, 40])
    shapes[5, 11] = np.nan
    result = analyse(specimens_of(shapes, scale=7, unit="cm"), ruler="k,l=10mm", omit="B", links=[(1, 4), (4, 9)])
    plain = analyse(np.delete(shapes, [1, 10, 11], axis=1))
    np.testing.assert_allclose(result.coordinates, plain.coordinates)
    np.testing.assert_allclose(result.sizes.values, plain.sizes.values * 0.2 / [1, 2, 3, 4, 5, np.nan])
    assert result.wireframe.tolist() == [[3, 8], [0, 1], [1, 2]] and result.sizes.unit == "mm"
    with pytest.raises(FewmarkError, match=r"units are mixed.*s5"):
        analyse(specimens_of(shapes), ruler="k,l=10mm", omit="b", test="size")
    with pytest.raises(FewmarkError, match="no landmark 'z'"):
        analyse(specimens_of(shapes), omit="b,z")


def test_oblong_pixels_distort_nothing():
    shapes = population(6)
    shapes[2, 3] = np.nan
    square = specimens_of(shapes, scale=1.0, unit="mm")
    oblong = [replace(one, points=one.points / [0.5, k]).with_spacing((0.5, k)) for k, one in enumerate(square, 1)]
    result, expected = analyse(oblong), analyse(square)
    np.testing.assert_allclose(result.coordinates, expected.coordinates, atol=1e-8)
    np.testing.assert_allclose(result.sizes.values, expected.sizes.values)
    np.testing.assert_allclose(result.points[2] * [0.5, 3], expected.points[2])


def test_doubtful_fits_are_counted_or_left_out_but_not_for_an_omitted_landmark():
    specimens = specimens_of(population(6), statuses=("ok",) * 12)
    specimens[1:3] = [
        replace(specimens[row], statuses=tuple(np.where(np.arange(12) == row, "check", "ok"))) for row in (1, 2)
    ]
    assert "2 specimens (s1, s2)" in analyse(specimens).warnings()[0]
    result = analyse(specimens, only="ok", omit="b", groups=list("uvwxyz"))
    assert result.groups == tuple("uvxyz") and "1 specimen" in result.left_out[0]
    assert result.warnings()[1].endswith("its own mean: u, v, x, y, z.")


@pytest.mark.parametrize("dimensions", [2, 3])
def test_marked_mirror_images_are_turned_over_unless_the_points_belie_the_mark(dimensions):
    shapes = population(8, dimensions=dimensions)
    flipped = shapes.copy()
    flipped[:4, :, 1] *= -1
    specimens = [replace(one, mirrored=row < 5) for row, one in enumerate(specimens_of(flipped))]
    result = analyse(specimens)
    np.testing.assert_allclose(result.distances, analyse(shapes).distances, atol=1e-9)
    assert result.reflected.tolist() == [True] * 4 + [False] * 4 and not result.warnings()
    assert not analyse(specimens, reflect=False).reflected.any()


def bilateral(dimensions, lean):
    """Symmetric shapes with noise, in which the first landmark leans by so much."""
    rng, flip = np.random.default_rng(0), [-1, 1, 1][:dimensions]
    half = rng.normal(size=(8, dimensions)) + 0.05 * rng.normal(size=(30, 8, dimensions))
    half[:, :4, 0] += 3
    half[:, 4:, 0] = 0
    shapes = np.concatenate([half[:, :4], half[:, :4] * flip, half[:, 4:]], axis=1)
    noisy = shapes + 0.005 * rng.normal(size=shapes.shape)
    noisy[:, 0, 1] += lean
    return shapes, noisy


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_parts_of_a_symmetric_object_add_up_and_are_orthogonal(dimensions):
    clean, noisy = bilateral(dimensions, 0)
    assert np.abs(analyse(posed(clean), pairs=PAIRS).symmetry.asymmetric).max() < 1e-9
    whole, symmetric, asymmetric = (
        analyse(posed(noisy), pairs=PAIRS, part=part) for part in ("whole", "symmetric", "asymmetric")
    )
    variances = [one.components.variances.sum() for one in (whole, symmetric, asymmetric, analyse(noisy))]
    assert variances[0] == pytest.approx(variances[1] + variances[2]) == pytest.approx(variances[3], rel=1e-4)
    assert len(asymmetric.components.variances) == {2: 10, 3: 13}[dimensions]  # Klingenberg et al. 2002
    assert whole.symmetry.share == pytest.approx(variances[2] / variances[0])
    assert whole.symmetry.p > 0.05 and analyse(bilateral(dimensions, 0.02)[1], pairs=PAIRS).symmetry.p == 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": PAIRS[1:]}, "far from symmetric at landmark a, e"),
        ({"pairs": [*PAIRS, (0, 9)]}, "Landmark a is paired twice"),
        ({"pairs": PAIRS, "omit": "a"}, "Landmark e is paired with one that is omitted"),
        ({"part": "symmetric"}, "--pairs"),
    ],
)
def test_wrong_pairs_are_named(options, message):
    with pytest.raises(FewmarkError, match=message):
        analyse(specimens_of(bilateral(2, 0)[1]), **options)


@pytest.mark.parametrize(
    "text",
    [
        "from,to\n1,2\n4,3\n",
        "1,2\n4,3\n",
        "1 2\n4 3\n",
        "a1,a2,note\n1,2.0,jaw\n4,3,\n",
        '"","V1","V2"\n"1",1,2\n"2",4,3\n',
        "Links\n\nA;B\nd;c\n",
    ],
)
def test_links_as_people_save_them(tmp_path, text):
    (tmp_path / "links.csv").write_text(text)
    assert read_links(tmp_path / "links.csv", SCHEME).tolist() == [[0, 1], [3, 2]]
    (tmp_path / "links.csv").write_text(text.replace("3", "13").replace("c", "13"))
    with pytest.raises(FewmarkError, match=r"links\.csv, line \d: there is no landmark '13'"):
        read_links(tmp_path / "links.csv", SCHEME)
