import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

from fewmark.geometry.pose import Pose, fit_pose, pose_directions, rotation
from fewmark.shape.condition import Gaussian, condition, update


def prior_of(rng, dimensions, count=9, modes=5):
    mean = rng.normal(size=(count, dimensions))
    mean -= mean.mean(axis=0)
    mean /= np.linalg.norm(mean)
    pose = pose_directions(mean).reshape(-1, mean.size)
    basis = np.linalg.qr(np.vstack([pose, rng.normal(size=(modes, mean.size))]).T)[0].T[len(pose) :]
    return Gaussian(mean, basis.reshape(modes, count, dimensions), 0.01 / np.arange(1, modes + 1), 1e-4)


def pose_of(rng, dimensions):
    turn = rotation(rng.uniform(-3, 3)) if dimensions == 2 else Rotation.random(random_state=rng).as_matrix()
    return Pose(40 * turn, rng.normal(size=dimensions) * 100)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_one_update_is_the_dense_gaussian_posterior(dimensions):
    rng = np.random.default_rng(dimensions)
    prior, pose = prior_of(rng, dimensions), pose_of(rng, dimensions)
    roots = rng.normal(size=(9, dimensions, dimensions))
    precisions = roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(dimensions)
    points = pose(prior.mean) + rng.normal(size=(9, dimensions)) * 0.01

    def dense(model):
        _, basis, held, noise = model.linearised
        basis, turn = basis.reshape(points.size, -1).T[: len(held)], np.kron(np.eye(9), pose.matrix)
        return turn @ (basis.T / held @ basis + noise * np.eye(points.size)) @ turn.T

    error = np.linalg.inv(block_diag(*precisions))
    expected = np.linalg.inv(np.linalg.inv(dense(prior)) + block_diag(*precisions))
    offset = (points - pose(prior.mean)).ravel()
    posterior = update(prior, pose, points, precisions)
    moved = (posterior.points - pose(prior.mean)).ravel()
    np.testing.assert_allclose(moved, expected @ block_diag(*precisions) @ offset, atol=1e-7)
    np.testing.assert_allclose(posterior.covariances[0], expected[:dimensions, :dimensions], atol=2e-3)

    other = prior.leading(2)
    densities = [multivariate_normal(cov=dense(model) + error).logpdf(offset) for model in (prior, other)]
    gap = posterior.log_evidence - update(other, pose, points, precisions).log_evidence
    assert gap == pytest.approx(densities[0] - densities[1], abs=1e-5)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_missing_points_of_a_model_shape_are_recovered_in_any_pose(dimensions):
    rng = np.random.default_rng(5)
    prior, pose = prior_of(rng, dimensions, count=20), pose_of(rng, dimensions)
    truth = pose(prior.mean + 0.1 * prior.modes[0])
    seen = truth.copy()
    seen[:4] = np.nan
    posterior = condition(prior, seen)
    np.testing.assert_allclose(posterior.points[4:], truth[4:], atol=1e-5)
    np.testing.assert_allclose(posterior.points[:4], truth[:4], atol=0.05)
    np.testing.assert_allclose(posterior.pose.matrix, fit_pose(prior.mean, posterior.points).matrix, atol=1e-5)


def test_a_single_point_only_shifts_a_mirrored_shape():
    prior = prior_of(np.random.default_rng(0), 2)
    pose = Pose(np.diag([-30.0, 30.0]), np.zeros(2))
    seen = np.full((9, 2), np.nan)
    seen[3] = pose(prior.mean)[3] + [5, -2]
    np.testing.assert_allclose(
        condition(prior, seen, pose=pose).points, pose(prior.mean) + np.array([5, -2]), atol=0.01
    )


@pytest.mark.parametrize("mirrored", [False, True])
def test_fit_pose_recovers_a_known_pose(mirrored):
    rng = np.random.default_rng(1)
    source, truth = rng.normal(size=(6, 3)), pose_of(rng, 3)
    truth = Pose(truth.matrix * [-1 if mirrored else 1, 1, 1], truth.shift)
    found = fit_pose(source, truth(source), mirrored=mirrored)
    np.testing.assert_allclose(found.matrix, truth.matrix, atol=1e-9)
    np.testing.assert_allclose(found.inverse()(truth(source)), source, atol=1e-9)
    assert found.mirrored == mirrored
