import pytest
from labelling.leaves import leaf_folder, opened, started


@pytest.fixture
def leaves(tmp_path):
    """.folder holds six leaves; .truth gives their points by name."""
    return leaf_folder(tmp_path / "leaves")


@pytest.fixture
def session(leaves):
    with opened(leaves) as session:
        yield session


@pytest.fixture
def taught(leaves):
    """A session that has learnt from the first leaf."""
    with started(leaves) as session:
        yield session
