import pytest
from scenes import leaves

import fewmark
from fewmark.demo.leaves import SCHEME
from fewmark.features.weights import WeightsError, read_weights


@pytest.fixture(scope="session")
def locator():
    images, points = zip(*leaves(6, seed=0))
    return fewmark.train(images, points, scheme=SCHEME)


@pytest.fixture(scope="session")
def unseen():
    return leaves(8, seed=1)


@pytest.fixture(scope="session")
def weights():
    try:
        return read_weights()
    except WeightsError:
        pytest.skip("the pretrained network's weights cannot be had")
