import numpy as np
import pytest
from scipy.stats import chi2, multivariate_normal
from sklearn.mixture import GaussianMixture

from fewmark.density import KernelDensity, Mixture, em
from fewmark.errors import FewmarkError


def blobs(count=300, dimensions=2, classes=3, apart=8, seed=0):
    rng = np.random.default_rng(seed)
    samples = apart * np.eye(classes, dimensions)[np.arange(count) % classes] + rng.normal(size=(count, dimensions))
    return samples @ (np.eye(dimensions) + 0.2 * rng.normal(size=(dimensions, dimensions))) + 50


def rough_start(samples):
    return Mixture(np.array([0.2, 0.3, 0.5]), samples[:3], np.array([np.cov(samples.T)] * 3))


@pytest.mark.filterwarnings("ignore:Best performing")
@pytest.mark.parametrize("kept", [0, 10**7])
def test_plain_em_agrees_with_scikit_learn(kept, monkeypatch):
    monkeypatch.setattr(em, "_MOST_KEPT_VALUES", kept)
    samples = blobs(5000, 4, apart=3)
    start = rough_start(samples)
    ours = Mixture.fit(samples, start=start, smoothing="none", iterations=15, tolerance=0)
    theirs = GaussianMixture(3, max_iter=15, tol=0, reg_covar=0, weights_init=start.weights, means_init=start.means)
    theirs.set_params(precisions_init=np.linalg.inv(start.covariances)).fit(samples)
    np.testing.assert_allclose(ours.weights, theirs.weights_, atol=1e-7)
    np.testing.assert_allclose(ours.means, theirs.means_, atol=1e-6)
    np.testing.assert_allclose(ours.covariances, theirs.covariances_, atol=1e-6)
    np.testing.assert_allclose(ours.log_pdf(samples), theirs.score_samples(samples), atol=1e-6)
    np.testing.assert_allclose(ours.responsibilities(samples), theirs.predict_proba(samples), atol=1e-6)


def test_one_step_is_appendix_a():
    samples = blobs(60)
    start, widths = rough_start(samples), KernelDensity.fit(samples).widths
    found = Mixture.fit(samples, start=start, iterations=1)
    for shares, covariance in zip(start.responsibilities(samples).T, found.covariances):
        blur = np.average(widths**2, weights=shares) * np.cov(samples.T)
        np.testing.assert_allclose(covariance, np.cov(samples.T, aweights=shares, bias=True) + blur, rtol=1e-6)


@pytest.mark.parametrize("smoothing", ["paper", "draws", "none"])
def test_one_component_is_the_plain_gaussian(smoothing):
    samples = blobs(60)
    expected = multivariate_normal(samples.mean(axis=0), np.cov(samples.T, bias=True)).logpdf(samples)
    np.testing.assert_allclose(Mixture.fit(samples, 1, smoothing=smoothing).log_pdf(samples), expected, rtol=1e-7)


def test_the_gradient_agrees_with_finite_differences():
    samples = blobs(dimensions=3, apart=3)
    mixture, points, steps = Mixture.fit(samples, 3), samples[:10, None] + 0.5, 1e-5 * np.eye(3)
    expected = (mixture.log_pdf(points + steps) - mixture.log_pdf(points - steps)) / 2e-5
    np.testing.assert_allclose(mixture.gradient(points[:, 0]), expected, atol=1e-6)


def divergence(kernel, mixture):
    draws = kernel.sample(20_000, seed=1)
    return np.mean(kernel.log_pdf(draws) - mixture.log_pdf(draws))


def test_fitting_draws_tends_to_the_kernel_estimate_and_appendix_a_does_not():
    samples = np.random.default_rng(0).gamma(2, size=(30, 2))
    kernel = KernelDensity.fit(samples)
    errors = [divergence(kernel, Mixture.fit(samples, count, smoothing="draws")) for count in (1, 4, 29, 30)]
    assert errors == sorted(errors, reverse=True)
    assert errors[2] < 0.005
    assert errors[3] == pytest.approx(0, abs=1e-6)
    assert divergence(kernel, Mixture.fit(samples, 30)) > 0.02


def test_a_stated_error_is_met_or_refused():
    samples = blobs(24)
    mixture = Mixture.fit(samples, error=0.05)
    assert 1 < len(mixture.weights) < 24
    assert divergence(KernelDensity.fit(samples), mixture) < 0.06
    with pytest.raises(FewmarkError, match=r"within 1e-06 of the kernel estimate.*'draws'"):
        Mixture.fit(samples, error=1e-6, smoothing="paper")


def test_the_automatic_choice_finds_the_classes():
    assert [len(Mixture.fit(blobs(90, 3, classes)).weights) for classes in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize("count", [5, 20, 60, 400])
def test_gaussian_samples_take_one_component_even_with_copies(count):
    for seed in range(8):
        samples = blobs(count, 2 + seed % 2, classes=1, seed=seed)
        assert len(Mixture.fit(np.tile(samples, (1 + seed % 3, 1))).weights) == 1


def test_the_threshold_of_one_gaussian_is_chi_square():
    mixture = Mixture(np.ones(1), np.zeros((1, 3)), np.eye(3)[None])
    assert mixture.threshold(0.99) == pytest.approx(mixture.log_pdf(np.zeros(3)) - chi2.ppf(0.99, 3) / 2, abs=0.3)


@pytest.mark.parametrize("start", [[0, 0], [1e4, -1e4], [0, 30], [-3, 1]])
def test_climbing_ends_just_over_the_threshold_from_flat_spots_and_low_peaks(start):
    means = np.array([[-10.0, 0], [10, 0], [0, 30]])
    mixture = Mixture(np.array([0.5, 0.5, 1e-6]), means, np.array([np.diag([1, 0.1])] * 3))
    assert -6 <= mixture.log_pdf(mixture.climb(np.array(start, dtype=float), -6)) < -4.5


def test_more_components_than_distinct_samples_stay_finite():
    samples = np.tile(blobs(4), (5, 1))
    for smoothing in "paper", "none":
        assert np.isfinite(Mixture.fit(samples, 10, smoothing=smoothing).log_pdf(samples + 1)).all()


@pytest.mark.parametrize(
    "options",
    [{"components": 0}, {"components": 31}, {"components": 2.5}, {"components": 2, "error": 1}, {"smoothing": "x"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(FewmarkError):
        Mixture.fit(blobs(30), **options)
