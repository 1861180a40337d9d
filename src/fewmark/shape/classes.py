"""Several classes of shape: a mixture over the leading modes, the rest independent normals (1999, section 5)."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.density import Mixture
from fewmark.shape.condition import Gaussian, Posterior


def class_gaussians(overall: Gaussian, mixture: Mixture) -> tuple[Gaussian, ...]:
    """One prior for each component. Its leading modes are turned to that component's own axes."""
    lead = mixture.means.shape[1]
    gaussians = []
    for centre, covariance in zip(mixture.means, mixture.covariances):
        values, axes = np.linalg.eigh(covariance)
        modes = np.concatenate([np.tensordot(axes.T, overall.modes[:lead], 1), overall.modes[lead:]])
        variances = np.concatenate([np.maximum(values - overall.noise, 0), overall.variances[lead:]])
        order = np.argsort(-variances, kind="stable")
        mean = overall.mean + np.tensordot(centre, overall.modes[:lead], 1)
        gaussians.append(Gaussian(mean, modes[order], variances[order], overall.noise, overall.scaling))
    return tuple(gaussians)


def likeliest(weights: Array, posteriors: Sequence[Posterior]) -> Posterior:
    """Of a posterior for each class, that of the class which the observations and its (K,) weight favour most."""
    return posteriors[int(_log_joint(weights, posteriors).argmax()) if len(posteriors) > 1 else 0]


def _log_joint(weights: Array, posteriors: Sequence[Posterior]) -> Array:
    return np.log(weights) + [posterior.log_evidence for posterior in posteriors]


@dataclass(eq=False, slots=True)
class ClassPosterior(Posterior):
    """The posterior of the likeliest class. Its covariances allow for the other classes too."""

    probabilities: Array
    """(K,) of each class."""
    classes: tuple[Posterior, ...]

    @classmethod
    def of(cls, classes: tuple[Posterior, ...], weights: Array) -> "ClassPosterior":
        logs, chosen = _log_joint(weights, classes), likeliest(weights, classes)
        evidence = float(scipy.special.logsumexp(logs))
        best = {field.name: getattr(chosen, field.name) for field in fields(Posterior)}
        best["log_evidence"] = evidence
        return cls(**best, probabilities=np.exp(logs - evidence), classes=classes)

    @property
    def covariances(self) -> Array:
        """(n, d, d) of each point about `points`."""
        offsets = np.array([posterior.points for posterior in self.classes]) - self.points
        own = np.array([posterior.covariances for posterior in self.classes])
        return np.tensordot(self.probabilities, own + offsets[..., :, None] * offsets[..., None, :], 1)
