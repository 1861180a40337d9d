import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, multivariate_normal

from fewmark.density import KernelDensity
from fewmark.errors import FewmarkError


def skewed(count, dimensions, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(2, size=(count, dimensions)) @ rng.normal(size=(dimensions, dimensions)) + 100


@pytest.mark.parametrize(("count", "dimensions", "bandwidth"), [(50, 1, 0.3), (2500, 3, 0.3), (300, 5, 0.01)])
def test_the_fixed_kernel_agrees_with_scipy_near_and_far(count, dimensions, bandwidth):
    samples = skewed(count, dimensions)
    ours, theirs = KernelDensity.fit(samples, bandwidth, adaptive=False), gaussian_kde(samples.T, bandwidth)
    for points in samples, samples[:20] + 0.1, samples[:3] + 500:
        np.testing.assert_allclose(ours.log_pdf(points), theirs.logpdf(points.T), rtol=1e-8, atol=1e-8)


def test_the_adaptive_kernel_is_equation_3():
    samples, points = skewed(40, 2), skewed(60, 2)
    pilot = gaussian_kde(samples.T, 0.4)(samples.T)
    factors = (pilot / np.exp(np.log(pilot).mean())) ** -0.5
    kernels = [multivariate_normal(x, (0.4 * factor) ** 2 * np.cov(samples.T)) for x, factor in zip(samples, factors)]
    expected = logsumexp([kernel.logpdf(points) for kernel in kernels], axis=0) - np.log(40)
    np.testing.assert_allclose(KernelDensity.fit(samples, 0.4).log_pdf(points), expected, rtol=1e-9)


def test_the_bandwidth_maximises_the_left_out_likelihood():
    samples = skewed(60, 2)

    def likelihood(bandwidth):
        logs = multivariate_normal(cov=bandwidth**2 * np.cov(samples.T)).logpdf(samples[:, None] - samples)
        return logsumexp(logs, axis=1, b=1 - np.eye(60)).sum()

    assert KernelDensity.fit(samples).bandwidth == pytest.approx(max(np.geomspace(0.05, 2, 400), key=likelihood), 0.01)


def test_copies_do_not_collapse_the_bandwidth():
    samples = skewed(60, 2)
    assert KernelDensity.fit(np.tile(samples, (3, 1))).bandwidth == pytest.approx(
        KernelDensity.fit(samples).bandwidth, 0.02
    )


def test_a_small_pilot_gives_much_the_same_density():
    samples, points = np.split(skewed(4000, 2), [3000])
    whole, quick = (KernelDensity.fit(samples, pilot=pilot).log_pdf(points).mean() for pilot in (3000, 400))
    assert quick == pytest.approx(whole, abs=0.03)


def test_draws_have_the_estimate_s_covariance():
    density = KernelDensity.fit(skewed(50, 2))
    expected = density.covariance * (49 / 50 + np.mean(density.widths**2))
    np.testing.assert_allclose(np.cov(density.sample(50_000, seed=0).T), expected, atol=0.03 * expected.max())


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (skewed(3, 5), "only 2 of their 5"),
        (np.full((9, 2), 0.1), "only 0 of their 2"),
        (skewed(9, 1) * [1, 2], "only 1 of their 2"),
        ([[0, 1], [np.nan, 2]], "Sample 2"),
        ([], "array of"),
    ],
)
def test_samples_without_a_density_are_refused(samples, message):
    with pytest.raises(FewmarkError, match=message):
        KernelDensity.fit(samples)
