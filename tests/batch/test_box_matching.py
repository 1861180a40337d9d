import pytest

from fewmark import FewmarkError
from fewmark.batch.inputs import match_boxes

SITES = {"siteA/1.jpg": "/data/siteA/1.jpg", "siteB/1.jpg": "/data/siteB/1.jpg", "siteB/2.jpg": "/data/siteB/2.jpg"}


def owners(entries, images):
    boxes = {entry: [index, 0, 9, 9] for index, entry in enumerate(entries)}
    return {name: entries[int(rows[0, 0])] for name, rows in match_boxes(boxes, images, 2).items()}


def test_bare_and_foreign_paths_find_their_image():
    entries = ["2.JPG", r"C:\old\siteA\1.jpg", "elsewhere.jpg"]
    assert owners(entries, SITES) == {"siteB/2.jpg": entries[0], "siteA/1.jpg": entries[1]}


def test_a_file_given_alone_gets_the_box_of_its_own_folder():
    assert owners(["siteA/1.jpg", "siteB/1.jpg"], {"1.jpg": "/data/siteB/1.jpg"}) == {"1.jpg": "siteB/1.jpg"}


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(FewmarkError, match=r"siteA/1\.jpg, siteB/1\.jpg"):
        owners(["1.jpg"], SITES)


def test_boxes_for_other_images_or_dimensions_are_refused():
    with pytest.raises(FewmarkError, match="names none of the images"):
        owners(["3.jpg"], SITES)
    with pytest.raises(FewmarkError, match="x0,y0,z0,x1,y1,z1"):
        match_boxes({"2.jpg": [0, 0, 9, 9]}, SITES, 3)
