import pytest
from scenes import leaves

import fewmark
from fewmark.demo.leaves import SCHEME


@pytest.fixture(scope="session")
def locator():
    images, points = zip(*leaves(6, seed=0))
    return fewmark.train(images, points, scheme=SCHEME)


@pytest.fixture(scope="session")
def unseen():
    return leaves(8, seed=1)
