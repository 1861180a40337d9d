"""The steps from aligned shapes to a model's parts."""

import numpy as np

from fewmark.arrays import Array
from fewmark.density import Mixture
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import fit_pose
from fewmark.geometry.procrustes import Alignment, align
from fewmark.shape import covariance
from fewmark.shape.class_count import class_mixture
from fewmark.shape.condition import Gaussian, condition
from fewmark.shape.elastic import SOURCES, Elasticity, elasticity, smooth
from fewmark.shape.options import ShapeOptions
from fewmark.shape.spectrum import Spectrum

_FOLDS = 5


def completed(aligned: Alignment, method: str) -> Alignment:
    """Missing points filled in, each shape's from a model of other shapes, which cannot just repeat a first guess."""
    gaps = np.isnan(aligned.shapes).any(axis=(1, 2))
    if not gaps.any():
        return aligned
    count, scaling = len(aligned.shapes), method != "rigid"
    filled = aligned.shapes.copy()
    for row in np.flatnonzero(gaps):
        filled[row] = np.where(np.isnan(filled[row]), fit_pose(aligned.pole, filled[row])(aligned.pole), filled[row])
    elastic = elasticity(smooth, aligned.pole[None], aligned.pole, scaling)
    size = 1.0 if scaling else aligned.sizes.mean()
    alpha = size**2 * max(covariance.automatic_alpha(filled / size, elastic), covariance.usual_alpha(count))
    folds = (np.cumsum(gaps) - 1) % _FOLDS
    for fold in [*np.unique(folds[gaps])] * 2:
        held = gaps & (folds == fold)
        others = filled[~held]
        spectrum = covariance.combined(others, elastic, alpha, covariance.DEFAULT_MODES)
        modes = spectrum.modes.reshape(-1, *aligned.pole.shape)
        prior = Gaussian(others.mean(axis=0), modes, spectrum.variances, spectrum.white, scaling)
        filled[held] = [condition(prior, shape).points for shape in aligned.shapes[held]]
    again = align(filled, method)
    return Alignment(again.shapes, aligned.sizes, again.pole)


def elastic_term(aligned: Alignment, size: float, options: ShapeOptions) -> tuple[Elasticity, float]:
    """E and alpha, for shapes whose typical size in the model's frame is `size`."""
    source = SOURCES[options.elasticity] if isinstance(options.elasticity, str) else options.elasticity
    shapes = aligned.shapes if options.per_example else aligned.pole[None]
    elastic = elasticity(source, shapes, aligned.pole, options.alignment != "rigid")
    if options.elastic is not None:
        return elastic, float(options.elastic)
    if options.elastic_one is not None:
        return elastic, options.elastic_one / len(aligned.shapes)
    if not options.jackknife:
        return elastic, covariance.automatic_alpha(aligned.shapes / size, elastic)
    different = covariance.distinct(aligned.shapes)
    if len(different) < 3:
        raise FewmarkError(f"The jackknife needs 3 different shapes, not {len(different)}. Leave that option out.")
    return elastic, covariance.jackknife_alpha(different / size, elastic)


def mode_count(spectrum: Spectrum, unit: float, options: ShapeOptions) -> int:
    """How many modes to keep; `unit` is the length in the input of 1 in the model's frame."""
    variances = spectrum.variances + spectrum.white
    if options.variance_share is not None:
        count = 1 + (np.cumsum(variances) < options.variance_share * spectrum.total * (1 - 1e-9)).sum()
    elif options.noise_variance is not None:
        count = (variances * unit**2 > options.noise_variance).sum()
    else:
        count = options.modes or covariance.DEFAULT_MODES
    return min(int(count), len(variances))


def leading_mixture(scores: Array, variances: Array, options: ShapeOptions) -> Mixture | None:
    """Over the first columns of the examples' (m, t) scores; None where one Gaussian is the answer."""
    if options.components == 1:
        return None
    lead = options.mixture_modes or (3 if len(variances) > 2 and variances[2] > 0.1 * variances[0] else 2)
    lead = np.linalg.matrix_rank(scores[:, :lead] / np.sqrt(variances[:lead]), tol=1e-4) if scores.size else 0
    if not lead and options.components:
        raise FewmarkError(f"{options.components} components need shapes that differ. Give more examples.")
    if not lead:
        return None
    try:
        mixture = class_mixture(scores, lead, options.components, options.mixture_error, options.smoothing)
    except FewmarkError:
        if options.components or options.mixture_error:
            raise
        return None  # the leading modes are elastic ones, in which the examples do not differ
    if len(mixture.weights) == 1:
        return None
    scores, variances = scores[:, :lead], variances[:lead]
    # Every class is as elastic as the whole.
    values, axes = np.linalg.eigh(np.diag(variances) - scores.T @ scores / len(scores))
    return Mixture(mixture.weights, mixture.means, mixture.covariances + axes * np.maximum(values, 0) @ axes.T)
