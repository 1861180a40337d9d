import numpy as np
import pytest
from volumes.hearts import LEFT, MUSCLE, RIGHT, heart
from volumes.phantoms import among_clutter, dice

import fewmark
from fewmark.data.regions import rasterise


@pytest.fixture(scope="module")
def locator(tmp_path_factory):
    (image, mask), tmp_path = heart(0), tmp_path_factory.mktemp("heart")
    group = fewmark.correspond([mask])
    fewmark.train([image], [group.specimens[0].points], scheme=group.scheme).save(tmp_path / "heart.fewmark")
    return fewmark.load(tmp_path / "heart.fewmark")


def test_one_mask_is_enough_for_a_heart_that_the_end_slices_cut(locator):
    for image, mask in map(heart, (13, 17)):
        fit = locator.locate(image)
        found = rasterise(locator.scheme, fit.points, mask)
        assert not fit.failed and "outside image" not in fit.reasons
        assert np.mean([dice(found == label, mask.pixels == label) for label in (RIGHT, MUSCLE, LEFT)]) > 0.8
        assert dice(found[-1] > 0, mask.pixels[-1] > 0) > 0.85


def test_no_second_heart_is_found_in_the_abdomen(locator):
    [fit] = locator.locate_all(among_clutter(heart(17)[0], (40, 100, 100), (24, 2, 2)))
    assert abs(fit.points[:, 2].mean()) < 15
