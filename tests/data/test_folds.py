from pathlib import Path

import numpy as np

from fewmark import Scheme, Specimen
from fewmark.data.folds import assign_folds


def specimens(images, subjects=None):
    subjects = subjects or [None] * len(images)
    return [Specimen("", np.eye(2), Scheme.numbered(2), image, subject=who) for image, who in zip(images, subjects)]


def test_folds_are_dealt_in_order():
    assert assign_folds(specimens([None] * 7), 3).tolist() == [0, 1, 2, 0, 1, 2, 0]


def test_a_shared_image_joins_two_subjects():
    assert assign_folds(specimens([*map(Path, "abbcd")], "xxyyz"), 5).tolist() == [0, 0, 0, 0, 1]


def test_the_images_of_a_single_subject_are_left_out_in_turn():
    assert assign_folds(specimens([*map(Path, "aabc")], "xxxx"), 5).tolist() == [0, 0, 1, 2]
    assert assign_folds(specimens([*map(Path, "aa")], "xy"), 5).tolist() == [0, 0]


def test_copies_of_an_array_or_a_file_are_one_image(tmp_path):
    pixels = np.arange(6).reshape(2, 3)
    arrays = [pixels, pixels + 1, np.asfortranarray(pixels), pixels.reshape(3, 2)]
    assert assign_folds(specimens([None] * 4), 5, images=arrays).tolist() == [0, 1, 0, 2]
    for name, content in zip("abc", ("one", "two", "one")):
        (tmp_path / name).write_text(content)
    assert assign_folds(specimens([tmp_path / name for name in "abc"]), 5).tolist() == [0, 1, 0]
