from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group

from fewmark import Scheme, Specimen
from fewmark.data.scheme import Curve
from fewmark.evaluation import Evaluation
from fewmark.evaluation.learning import Stage
from fewmark.evaluation.summary import summarise
from fewmark.evaluation.trials import Trial
from fewmark.shape.measures import parse_measures

SQUARE = np.array([(0.0, 0), (1, 0), (1, 1), (0, 1)])


def evaluation(manual, located, measures=(), scheme=None, **fields):
    scheme = scheme or Scheme.numbered(len(manual[0]))
    pairs = [(Specimen("", one, scheme, **fields), Specimen("", other, scheme)) for one, other in zip(manual, located)]
    trials = tuple(Trial(*pair, fold % 5) for fold, pair in enumerate(pairs))
    return Evaluation((Stage(4, trials),), measures=tuple(parse_measures(measures)))


def with_trials(result, trials):
    return replace(result, curve=(Stage(4, tuple(trials)),))


def population(dimensions, count, kept=0.8, noise=0.5, seed=0):
    """Manual and located shapes. Their deviations from the mean are d, and kept x d plus noise of that much spread."""
    rng = np.random.default_rng(seed)
    mean, (deviations, errors) = rng.normal(0, 60, (9, dimensions)), rng.normal(size=(2, count, 9, dimensions))
    return mean + deviations, mean + kept * deviations + noise * errors


def test_a_measure_has_the_values_that_r_gives():
    manual, located = np.array([[10.2, 11.9, 9.4, 13.1, 12.3, 10.8], [10.5, 11.6, 9.9, 12.8, 12.6, 11.3]])
    scheme = replace(Scheme.numbered(4), curves=(Curve((0, 1, 2, 3), True, 1),))
    shapes = [sides[:, None, None] * SQUARE * (2, 4) for sides in (manual, located)]
    result = evaluation(
        *shapes, ["distance side=1,2", "angle corner=1,2,3"], scheme, scale=0.5, scale_y=0.25, unit="mm"
    )
    side, corner, area = result.agreement.measures.values()
    # From anova(lm(c(m, a) ~ specimen)), mean((a - m)^2) / var(m), lm(a ~ m), and mean and sd of a - m.
    expected = [0.955692942, 0.074125151, 0.800034477, 0.166666667, -0.563197613, 0.896530946]
    assert [side.repeatability, side.error_share, side.kept, side.bias, *side.limits] == pytest.approx(expected)
    assert (result.agreement.size.bias, result.agreement.size.unit) == (pytest.approx(side.bias * 2**0.5), "mm")
    assert (area.bias, area.unit) == (pytest.approx(np.mean(located**2 - manual**2)), "mm^2")
    assert corner.bias == pytest.approx(0) and np.isnan([corner.repeatability, result.agreement.shape.kept]).all()
    assert "0.167 mm for side (-0.563 to 0.897)" in result.methods and "nan" not in summarise(result)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_shape_has_the_values_that_it_was_made_with(dimensions):
    manual, located = population(dimensions, 600)
    manual[::7, 2] = np.nan
    shape = evaluation(manual, located).agreement.shape
    expected = [2 * 0.8 / (1 + 0.8**2 + 0.5**2), 0.2**2 + 0.5**2, 0.8]
    assert [shape.repeatability, shape.error_share, shape.kept] == pytest.approx(expected, abs=0.015)


def test_repeatability_of_shape_agrees_with_an_anova_on_pairwise_procrustes_distances():
    manual, located = population(2, 8)
    shapes = np.concatenate([manual, located]) @ [1, 1j]
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    squares = 2 - 2 * np.abs(shapes @ shapes.conj().T)
    within = squares.diagonal(8).sum() / 2
    between = (squares.sum() / 2 / 16 - within) / 7
    expected = (between - within / 8) / (between + within / 8)
    assert evaluation(manual, located).agreement.shape.repeatability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_pose_and_hand_change_nothing(dimensions):
    pairs = np.array(population(dimensions, 12))
    turns = special_ortho_group.rvs(dimensions, 12, random_state=0)
    turns[:4, 0] *= -1
    before, after = evaluation(*pairs), evaluation(*(pairs @ turns + 500))
    assert pdist(after.trials[0].truth.points) == pytest.approx(pdist(pairs[0, 0]))
    assert vars(after.agreement.shape) == pytest.approx(vars(before.agreement.shape))
    assert dimensions == 2 or after.relative_errors == pytest.approx(before.relative_errors)


def test_sizes_are_physical_only_if_all_can_be():
    result = evaluation(*population(2, 6), scale=10, unit="mm")
    *others, last = result.trials
    in_cm, bare = (
        replace(last, truth=replace(last.truth, scale=k, unit=unit)) for k, unit in [(1, "cm"), (None, None)]
    )
    assert with_trials(result, [*others, in_cm]).agreement.size.mean == pytest.approx(result.agreement.size.mean)
    size = with_trials(result, [*others, bare]).agreement.size
    assert (size.mean, size.unit) == (pytest.approx(result.agreement.size.mean / 10), "px")


def test_failed_fits_are_left_out_and_doubtful_ones_told_apart():
    result = evaluation(*population(2, 6))
    first, second, *others = result.trials
    doubtful = replace(second, found=replace(second.found, points=second.found.points[::-1], statuses=("check",) * 9))
    result = with_trials(result, [replace(first, found=None), doubtful, *others])
    assert (result.agreement.shape.specimens, result.ok_agreement.shape.specimens) == (5, 4)
    assert result.agreement.shape.repeatability < 0.5 < result.ok_agreement.shape.repeatability
    assert "It found 5 and marked 1" in result.methods and "4 specimens that are ok" in summarise(result)
    assert with_trials(result, others[:2]).agreement is None


def test_labels_that_share_no_landmarks_still_get_their_errors():
    manual, located = population(2, 4)
    manual[:2, :5] = manual[2:, 5:] = np.nan
    result = evaluation(manual, located)
    assert result.agreement is None and "Found 4" in summarise(result)
