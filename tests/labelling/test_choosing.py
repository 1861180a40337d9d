import numpy as np

from fewmark.image.read import as_image
from fewmark.labelling.choosing import Impression, look_of, most_useful


def blob(x, doubt=0.0):
    """An image whose only feature is a spot at `x`."""
    rows, columns = np.indices((48, 48))
    return Impression(look_of(as_image(np.exp(-((columns - x) ** 2 + (rows - 24) ** 2) / 60))), doubt=doubt)


def test_the_first_image_is_the_typical_one():
    assert most_useful({str(x): blob(x) for x in (16, 20, 22, 24, 28)}, []) == "22"


def test_an_unlabelled_kind_comes_before_a_labelled_kind_and_before_an_oddity():
    assert most_useful({str(x): blob(x) for x in (5, 6, 7, 23, 24, 25, 44)}, [blob(6)]) == "24"


def test_doubt_decides_between_equally_unlike_images():
    for doubts, expected in [((1, 2), "right"), ((2, 1), "left")]:
        assert most_useful({"left": blob(10, doubts[0]), "right": blob(37, doubts[1])}, [blob(23.5)]) == expected


def test_shape_counts_but_pose_does_not():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    look = blob(24).look
    candidates = {
        "turned": Impression(look, 9 * square @ [[0.6, 0.8], [-0.8, 0.6]] + 5),
        "oblong": Impression(look, square * [1.5, 1]),
    }
    assert most_useful(candidates, [Impression(look, square)]) == "oblong"
