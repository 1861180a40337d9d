import numpy as np
import pytest
from populations import population, posed

import fewmark
from fewmark import FewmarkError
from fewmark.analysis import Formula, analyse, procrustes_anova
from fewmark.formats.groups import Covariates

COLUMNS = {
    "Sex": list("fm" * 10),
    "site": list("a" * 7 + "b" * 6 + "c" * 7),
    "mass": [str(i * i + 1) for i in range(20)],
}


def formula(text, count=20, **columns):
    return Formula.parse(text, columns or COLUMNS, np.arange(1.0, count + 1))


def test_plethodon_has_geomorphs_table(shared):
    specimens = fewmark.read(shared / "data/landmarks/plethodon.csv")
    known = Covariates(specimens, shared / "data/landmarks/plethodon-groups.csv")
    result = analyse(
        specimens, covariates={title: known.column(title) for title in known.titles}, test="species * site"
    )
    np.testing.assert_allclose(
        [row.ss for row in result.anova.rows[:4]], [0.029258, 0.064375, 0.030885, 0.072422], atol=5e-7
    )
    assert result.anova["species:site"].p == 0.001
    assert (result.group_title, result.group_means.counts.tolist()) == ("species and site", [10] * 4)


def test_every_permutation_agrees_with_least_squares():
    data, model = np.random.default_rng(0).normal(size=(20, 5)), formula("size + sex * site")
    table = procrustes_anova(data, model, 60, seed=3)
    designs = np.ones((20, 1)), *map(model.columns, model.terms)
    orders = np.random.default_rng(3).permuted(np.tile(np.arange(20), (60, 1)), axis=1).argsort()

    def residuals(count, values):
        design = np.hstack(designs[: count + 1])
        return values - design @ np.linalg.lstsq(design, values)[0]

    for count, row in enumerate(table.rows[:-2]):
        left, ratios = residuals(count, data), []
        for order in (np.arange(20), *orders):
            before, after, full = (np.sum(residuals(k, data - left + left[order]) ** 2) for k in (count, count + 1, 4))
            ratios.append((before - after) / row.df / (full / 13))
        assert (row.f, row.p) == pytest.approx((ratios[0], np.mean(np.array(ratios) >= ratios[0])))
    assert [row.df for row in table.rows] == [1, 1, 2, 2, 13, 19]


def test_one_in_twenty_random_groupings_is_significant_even_behind_a_large_effect():
    rng = np.random.default_rng(0)
    data = analyse(population()).components.scores + np.log(np.arange(1.0, 21))[:, None]
    models = (formula("size + group", group=rng.permutation(COLUMNS["site"]).tolist()) for _ in range(500))
    assert 0.03 <= np.mean([procrustes_anova(data, model, 199)["group"].p < 0.05 for model in models]) <= 0.07


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("sex*SITE + Size", ["Sex", "site", "size", "Sex:site"]),
        ("shape ~ site + site:sex + sex:site", ["site", "site:Sex"]),
        ("log(mass) * factor(sex)", ["log(mass)", "factor(Sex)", "log(mass):factor(Sex)"]),
    ],
)
def test_terms_come_in_rs_order(text, terms):
    assert [":".join(term) for term in formula(text).terms] == terms


def test_specimens_with_an_empty_cell_leave_the_test_and_are_named():
    result = analyse(population(), covariates={"mass": [np.nan, None, *range(18)]}, test="mass")
    assert result.anova["Total"].df == 17 and result.groups is None
    assert result.warnings() == ["Left out of the test, for an empty cell: 2 specimens (1, 2)."]
    assert "`mass` is taken as a number" in result.describe_test()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sex + genus", "no column called 'genus', only Sex"),
        ("site + pond", "term pond adds nothing"),
        ("same", "term same adds nothing"),
        ("typo", "'typo' has a group of one.*'F'"),
        ("(sex + site) * mass", "without brackets"),
        ("sex +", "joins columns"),
        ("log(site)", "'site' to be a number above 0"),
        ("pair * mass", "pair:mass, the test has as many effects"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused_by_name(text, message):
    more = {
        "pond": COLUMNS["site"],
        "same": ["x"] * 20,
        "typo": ["F", *COLUMNS["Sex"][1:]],
        "pair": list("abcdefghij" * 2),
    }
    with pytest.raises(FewmarkError, match=message):
        analyse(population(), covariates=COLUMNS | more, test=text)


def test_group_means_and_allometry_recover_what_was_put_in():
    rng, start = np.random.default_rng(0), analyse(population()).mean
    growth, gap = 0.02 * analyse(population()).components.modes[:2]
    second, logs = np.arange(20) % 2, rng.uniform(0, 1, 20) + np.arange(20) % 2
    shapes = posed(start + logs[:, None, None] * growth + second[:, None, None] * gap)
    shapes *= (np.exp(logs) / fewmark.align(shapes).sizes)[:, None, None]
    result = analyse(shapes, groups=second)
    assert np.linalg.norm(result.allometry.slope) == pytest.approx(0.02, rel=0.02)
    assert result.allometry.share > 0.999
    apart = 0.02 * np.hypot(1, logs[1::2].mean() - logs[::2].mean())
    assert result.group_means.distances[0, 1] == pytest.approx(apart, rel=0.02)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["987", "1,234", "850", "1,500"], "'1,234'.*decimals or thousands"),
        (["987,5", "1.234", "850", "1.500"], "'1.234'.*decimals or thousands"),
        (["987", "#DIV/0!", "850", "12"], "'#DIV/0!' is not a number"),
    ],
)
def test_a_column_of_numbers_is_not_misread(cells, cause):
    with pytest.raises(FewmarkError, match=cause):
        formula("mass", 4, mass=cells)


def test_decimal_commas_and_numbered_groups_are_still_read():
    assert formula("m", 3, m=["1,234", "2,5", "3"]).variables["m"].values.tolist() == [1.234, 2.5, 3]
    assert formula("age", 6, age=["1", "2", "3+"] * 2).variables["age"].levels == ("1", "2", "3+")
