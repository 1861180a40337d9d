"""Real cross-sections: masks in 2-D that lie alike but vary greatly in shape."""

import json

import numpy as np

import fewmark
from fewmark.geometry.pose import fit_pose
from fewmark.image.masks import read_mask


def test_no_slice_is_matched_upside_down(shared):
    folder, slices = shared / "data/hippocampus", []
    for name in json.loads((folder / "split.json").read_text())["pool"][:3]:
        coronal = read_mask(folder / "masks" / name).pixels.swapaxes(0, 1) > 0
        slices += list(coronal[coronal.sum(axis=(1, 2)) >= 40][::2, ::-1])
    group = fewmark.correspond(slices, mirror=False)
    turns = np.array([fit_pose(group.mean, one.points, scaling=False).matrix for one in group.specimens])
    assert np.einsum("mij,ij->m", turns, turns.mean(axis=0)).min() > 0
