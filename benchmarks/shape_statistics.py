"""Procrustes, EM and kernel density beside their peers, on one thread: python benchmarks/shape_statistics.py"""

import time
import warnings

import numpy as np
from ktch.landmark import GeneralizedProcrustesAnalysis
from scipy.stats import gaussian_kde, special_ortho_group
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from fewmark import ShapeModel, align
from fewmark.density import KernelDensity, Mixture

rng = np.random.default_rng(0)


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare(peer_name, peer, ours):
    theirs = seconds(peer, 1)
    for name, work in ours.items():
        own = seconds(work, 3)
        print(f"{name:58} {own:7.3f} s   {peer_name} {theirs:.2f} s   {theirs / own:6.1f}x", flush=True)


def posed_shapes(count, points, dimensions):
    shapes = rng.normal(size=(points, dimensions)) + 0.1 * rng.normal(size=(count, points, dimensions))
    turns = special_ortho_group.rvs(dimensions, count, random_state=rng)
    return shapes @ turns * rng.uniform(50, 200, (count, 1, 1)) + rng.uniform(0, 500, (count, 1, dimensions))


def clusters(count, dimensions, components):
    centres = 3 * rng.normal(size=(components, dimensions))
    return centres[rng.integers(components, size=count)] + rng.normal(size=(count, dimensions))


def procrustes(dimensions):
    shapes = posed_shapes(10_000, 68, dimensions)
    compare(
        "ktch",
        lambda: GeneralizedProcrustesAnalysis(n_dim=dimensions).fit_transform(shapes.reshape(len(shapes), -1)),
        {f"Procrustes, 10,000 x 68 x {dimensions}": lambda: align(shapes)},
    )


def em():
    samples = clusters(100_000, 10, 12)
    compare(
        "scikit-learn",
        lambda: GaussianMixture(12, max_iter=20, tol=0, random_state=0).fit(samples),
        {
            "EM, 100,000 x 10, 12 components, 20 iterations": lambda: Mixture.fit(
                samples, 12, smoothing="none", iterations=20, tolerance=0
            ),
            "  with the adaptive kernel of appendix A": lambda: Mixture.fit(samples, 12, iterations=20, tolerance=0),
        },
    )


def kernel_density():
    samples = clusters(20_000, 5, 4)
    scott = len(samples) ** (-1 / 9)
    compare(
        "SciPy",
        lambda: gaussian_kde(samples.T)(samples.T),
        {
            "Exact kernel density, 20,000 x 5, at its own points": lambda: KernelDensity.fit(
                samples, scott, adaptive=False
            ).log_pdf(samples),
            "  with cross-validation and the adaptive kernel": lambda: KernelDensity.fit(samples).log_pdf(samples),
        },
    )


def shape_model(*size):
    shapes = posed_shapes(*size)
    print(f"{'ShapeModel.fit, ' + ' x '.join(map(str, size)):58} {seconds(lambda: ShapeModel.fit(shapes), 2):7.3f} s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Best performing initialization did not converge")
    with threadpool_limits(1):
        procrustes(2)
        procrustes(3)
        em()
        kernel_density()
        for size in (30, 166, 2), (300, 166, 2), (10_000, 68, 2), (30, 500, 3), (30, 5000, 3):
            shape_model(*size)
