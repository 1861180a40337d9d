import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scenes import error

import fewmark
from fewmark import FewmarkError, store

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("search", ["thorough", "fast"])
@pytest.mark.parametrize("name", sorted(path.stem for path in FORMATS.glob("*.fewmark") if path.stem != "early-1"))
def test_a_model_of_each_released_format_finds_what_it_found(name, search, tmp_path, request):
    """The points and radii are those of the release that wrote it. Never make one again; add more for a new format."""
    with np.load(FORMATS / "expected.npz") as held:
        image, expected = held[f"{name[:-2]}-image"], held[f"{name}-{search}"]
        image = SimpleNamespace(vertices=image, faces=held["mesh-faces"]) if name.startswith("mesh") else image
    if name.startswith("network"):
        request.getfixturevalue("weights")
    fewmark.load(FORMATS / f"{name}.fewmark").save(tmp_path / "again.fewmark")
    fit = fewmark.load(tmp_path / "again.fewmark").locate(image, fast=search == "fast")
    assert error(fit.points, expected[:, :-1]) < 0.5
    assert np.abs(np.log(fit.radius / expected[:, -1])).max() < np.log(1.5)


@pytest.mark.parametrize("fast", [False, True])
def test_an_early_model_of_format_1_still_works(unseen, fast):
    locator = fewmark.load(FORMATS / "early-1.fewmark")
    assert (locator.scheme.names, locator.examples) == (("stalk", "tip", "tooth"), 4)
    for pixels, truth in unseen[:3]:
        assert error(locator.locate(pixels, fast=fast).points, truth[[0, 2, 12]]) < 1.5


def test_format_1_opens_whole():
    locator = fewmark.load(FORMATS / "profile-1.fewmark")
    assert (locator.scheme.names, locator.examples) == (tuple("abcdefg"), 12)
    assert locator.scheme.curves[0].closed and 0 < locator.expected_error < 2
    assert len(locator.shape_model.weights) == 2 and locator.shape_model.limit is not None


def grow(part, name, axis):
    part[name] = np.concatenate([part[name], part[name].take([0], axis)], axis)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda search: grow(search["finders"][1]["extractor"], "directions", 0), "not a whole"),
        (lambda search: grow(search["detector"]["template"]["extractor"], "cells", 0), "not a whole"),
        (lambda search: grow(search["finders"][0], "noise", 0), "not a whole"),
        (lambda search: grow(search["shape_model"], "modes", 1), "not a whole"),
        (lambda search: search["finders"][0]["placement"]["indices"].fill(17), "not a whole"),
        (lambda search: search["finders"].pop(), "not a whole"),
        (lambda search: search["finders"][0]["extractor"].update(version=2), "later fewmark"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(locator, tmp_path, change, message):
    locator.save(path := tmp_path / "model.fewmark")
    tree = store.read(path)
    change(tree["content"]["patches"]["search"])
    store.write(path, tree)
    with pytest.raises(FewmarkError, match=message):
        fewmark.load(path)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def with_index(**changes):
    return lambda members: members.update({"index.json": json.dumps(json.loads(members["index.json"]) | changes)})


def pickled_array(members):
    np.save(stream := io.BytesIO(), np.array([print], dtype=object))
    members["0.npy"] = stream.getvalue()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a whole fewmark model"),
        (lambda path: path.write_bytes(b""), "not a whole fewmark model"),
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: rewritten(path, dict.clear), "not a whole fewmark model"),
        (lambda path: rewritten(path, pickled_array), "not a whole fewmark model"),
        (lambda path: rewritten(path, with_index(content={"kind": "eval", "fields": {}})), "not a whole fewmark model"),
        (lambda path: rewritten(path, with_index(version=99)), "later fewmark"),
    ],
)
def test_a_damaged_model_is_named(locator, tmp_path, damage, message):
    locator.save(path := tmp_path / "model.fewmark")
    damage(path)
    with pytest.raises(FewmarkError, match=rf"model\.fewmark: .*{message}"):
        fewmark.load(path)
