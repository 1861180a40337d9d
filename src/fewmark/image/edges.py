"""A volume's strongest edges, as a surface to register by."""

import numpy as np
import scipy

from fewmark.geometry.boundary import unit
from fewmark.geometry.samples import Samples
from fewmark.image.grid import Image
from fewmark.image.shrinking import block_means

_BLOCKS = 64**3
_STRONGEST = 0.015
"""The share of the blocks that is kept. More takes in soft tissue and limbs, which differ from scan to scan."""


def strongest_edges(image: Image) -> Samples:
    """Where a coarse copy of the volume is steepest, with normals that point to the brighter side."""
    sizes, pitches = np.array(image.sizes), np.array(image.pitches)
    pitch = (np.prod(sizes * pitches) / _BLOCKS) ** (1 / 3)
    factors = np.rint(pitch / pitches).clip(1, np.maximum(sizes // 2, 1)).astype(int)
    coarse = block_means(image.grey, (0, 0, 0), tuple(factors), tuple(sizes // factors), 1)
    smooth = scipy.ndimage.gaussian_filter(coarse.T, 0.7)
    slopes = np.stack(np.gradient(smooth), axis=-1) / factors @ image.to_index[:, :3]
    strengths = np.vecdot(slopes, slopes)
    indices = np.argwhere(strengths > np.quantile(strengths, 1 - _STRONGEST))
    normals = unit(slopes[tuple(indices.T)])
    steps = unit(normals @ image.to_index[:, :3].T / factors)
    beside = [scipy.ndimage.map_coordinates(strengths, (indices + way * steps).T, order=1) for way in (-1, 1)]
    crest = strengths[tuple(indices.T)] >= np.maximum(*beside)  # as in Canny's detector
    return Samples.of(image.to_coordinates((indices + 0.5) * factors - 0.5), normals, sided=True)[crest]
