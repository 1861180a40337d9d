"""The loop with its model."""

import threading
import time
from functools import cache

import numpy as np
import pytest
from labelling.leaves import NAMES, on_disk, opened, write_predictions, write_truth
from PIL import Image

from fewmark import formats
from fewmark.demo.leaves import draw_tray
from fewmark.errors import FewmarkError
from fewmark.labelling import Session, learner, marks


def error(specimen, truth):
    return np.linalg.norm(specimen.points - truth, axis=1).mean()


def test_propose_pin_accept_and_learn(leaves, taught):
    (proposal,) = taught.open("2.png")
    assert error(proposal, leaves.truth["2.png"]) < 6
    assert (proposal.radius > 0).all()

    target = proposal.points[3] + (9, 0)
    dragged = taught.refit("2.png", NAMES[3], target)
    assert np.array_equal(dragged.points[3], target)
    assert np.delete(np.abs(dragged.points - proposal.points), 3, axis=0).max() > 0.05
    assert ("2.png", 1) not in on_disk(taught)

    taught.place("2.png", NAMES[3], leaves.truth["2.png"][3])
    taught.mark_missing("2.png", NAMES[5])
    assert on_disk(taught)["2.png", 1].sources.count("predicted") == len(NAMES) - 2
    assert [one.name for one in taught.examples()] == ["1.png"]

    taught.accept("2.png")
    saved = on_disk(taught)["2.png", 1]
    assert (saved.sources[3], saved.sources[4]) == ("placed", "accepted")
    assert np.array_equal(saved.points[3], leaves.truth["2.png"][3])
    assert np.isnan(saved.points[5]).all()
    assert taught.document.corrections() == [2]
    taught.wait()
    assert taught.model.images == 2
    assert taught.locator().expected_error > 0

    taught.place("2.png", NAMES[0], (1, 1))
    assert np.array_equal(on_disk(taught)["2.png", 1].points[1:], saved.points[1:], equal_nan=True)
    assert taught.state("2.png") == "done"


def test_the_next_proposal_does_not_wait_and_is_refreshed_only_when_opened(leaves, taught, monkeypatch):
    release, train = threading.Event(), learner.train

    def held_back(*arguments, **options):
        release.wait()
        return train(*arguments, **options)

    monkeypatch.setattr(learner, "train", held_back)
    taught.accept("2.png")
    name = taught.next()
    (early,) = taught.open(name)
    assert taught.learner.training
    assert error(early, leaves.truth[name]) < 8
    release.set()
    taught.wait()
    assert taught.sheet(name) == (early,)
    assert not np.array_equal(taught.open(name)[0].points, early.points)


def test_the_rest_are_located_apart_from_a_persons_labels(leaves, taught):
    (leaves.folder / "6.png").write_bytes(b"not a picture")
    taught.place("2.png", NAMES[0], (50, 60))
    labels = taught.file.path.read_bytes()
    taught.locate_rest()
    assert taught.file.path.read_bytes() == labels
    found = {one.name: one for one in formats.read(taught.file.found)}
    assert not found.keys() & {"1.png", "2.png"}
    assert found["6.png"].failed
    assert error(found["3.png"], leaves.truth["3.png"]) < 6
    assert [one.name for one in taught.specimens()] == ["1.png"]
    everything = taught.specimens(predictions=True)
    assert [one.name for one in everything] == list(leaves.truth)
    assert everything[1].points[0].tolist() == [50, 60]
    assert len(taught.examples()) == 1


def test_added_specimens_are_found_one_by_one(leaves, taught):
    pixels, truth = draw_tray(np.random.default_rng(3), 2)
    Image.fromarray(pixels).save(leaves.folder / "tray.png")
    taught.rescan()
    taught.add_specimen("tray.png")
    errors = np.array([[error(one, points) for points in truth] for one in taught.open("tray.png")])
    assert sorted(errors.argmin(axis=1)) == [0, 1]
    assert errors.min(axis=1).max() < 8
    taught.remove_specimen("tray.png", 0)
    assert len(taught.open("tray.png")) == 1


def test_one_drag_moves_a_proposal_to_another_specimen(leaves, taught):
    pixels, truth = draw_tray(np.random.default_rng(3), 2)
    Image.fromarray(pixels).save(leaves.folder / "tray.png")
    taught.rescan()
    other = max(truth, key=lambda points: error(taught.open("tray.png")[0], points))
    taught.place("tray.png", NAMES[2], other[2])
    assert error(taught.sheet("tray.png")[0], other) < 8


def test_a_short_drag_ends_where_its_preview_was(taught):
    taught.mark_missing("2.png", NAMES[0])
    target = taught.sheet("2.png")[0].points[3] + (4, 0)
    preview = taught.refit("2.png", NAMES[3], target)
    taught.place("2.png", NAMES[3], target)
    assert np.array_equal(taught.sheet("2.png")[0].points, preview.points, equal_nan=True)


def test_a_model_alone_is_enough_to_start(leaves, taught, tmp_path):
    taught.locator().save(tmp_path / "leaf.fewmark")
    with opened(leaves, tmp_path / "new.csv", tmp_path / "leaf.fewmark") as session:
        assert error(session.open("3.png")[0], leaves.truth["3.png"]) < 6


@pytest.mark.parametrize("as_output", [False, True])
def test_a_locate_result_is_reviewed_doubtful_first_and_never_learnt_from(leaves, tmp_path, as_output):
    found = write_predictions(leaves, tmp_path / "found.csv", doubtful=["5.png"], failed=["2.png"])
    with opened(leaves, found) if as_output else opened(leaves, None, found) as session:
        assert session.listing()[:3] == ["2.png", "5.png", "1.png"]
        assert session.next() == "5.png"
        (shown,) = session.open("5.png")
        assert np.allclose(shown.points, leaves.truth["5.png"] + 2)
        session.place("5.png", NAMES[0], shown.points[0] + (8, 0))
        moves = session.open("5.png")[0].points[1:, 0] - shown.points[1:, 0]
        assert 0.3 < moves.max() < 8
        assert session.examples() == []
        session.skip("5.png")
        assert session.next() == "2.png"
        with pytest.raises(FewmarkError, match="no position yet"):
            session.accept("2.png")
        session.place("2.png", NAMES[0], (3, 4))
        assert not as_output or {one.name for one in formats.read(found)} == set(leaves.truth) - {"5.png"}
        assert not on_disk(session)["2.png", 1].failed


def test_what_is_imported_never_replaces_a_persons_points(leaves, taught, tmp_path):
    taught.place("1.png", NAMES[0], (5, 5))
    taught.close()
    start = [write_predictions(leaves, tmp_path / "found.csv"), tmp_path / "first.csv"]
    with opened(leaves, None, *start) as session:
        assert session.open("1.png")[0].points[0].tolist() == [5, 5]
        assert session.state("2.png") == "found"


def test_labels_of_images_that_are_not_there_are_left_out_with_a_note(leaves, tmp_path):
    specimens = formats.read(write_truth(leaves, list(leaves.truth)[:3], tmp_path / "all.csv"), leaves.folder)
    formats.write(specimens, tmp_path / "wings.tps")
    for name in ("1.png", "3.png"):
        (leaves.folder / name).unlink()
    with opened(leaves, None, tmp_path / "wings.tps") as session:
        assert session.notes == [f"{tmp_path / 'wings.tps'}: left out 2 images not in the folder: 1.png, 3.png."]
        assert np.allclose(session.specimens()[0].points, leaves.truth["2.png"])


class Networked:
    """Stands in for a model that runs the network: slow when told to be, and 3 pixels to the right of its patches."""

    pretrained = True

    def __init__(self, locator, may_search):
        self.locator, self.may_search = locator, may_search

    def __getattr__(self, name):
        return getattr(self.locator, name)

    def locate(self, image, **options):
        assert self.may_search.wait(60)
        return self.locator.locate(np.roll(image.pixels, 3, axis=1), **options)


def test_a_slow_model_takes_over_without_ever_being_waited_for(leaves, tmp_path, monkeypatch):
    may_train, may_search, train = (
        threading.Event(),
        threading.Event(),
        cache(lambda: real(specimens, pretrained=False)),
    )
    real, specimens = learner.train, formats.read(write_truth(leaves, ["1.png"], tmp_path / "one.csv"), leaves.folder)

    def either(examples, pretrained, **options):
        return train() if pretrained is False else may_train.wait(60) and Networked(train(), may_search)

    monkeypatch.setattr(learner, "train", either)
    with Session(leaves.folder, start=[tmp_path / "one.csv"]) as session:
        while session.learner.training:
            time.sleep(0.01)
        (quick,) = session.open("2.png")
        assert error(quick, leaves.truth["2.png"]) < 6
        may_train.set()
        session.learner.wait()
        assert session.model.slow
        assert session.open("2.png") == (quick,)
        may_search.set()
        session.wait()
        assert session.sheet("2.png") == (quick,)
        (better,) = session.open("2.png")
        assert (better.points - quick.points).mean(axis=0) == pytest.approx([3, 0], abs=1)

        may_search.clear()
        session.place("2.png", NAMES[0], better.points[0] + (30, 0))
        (refitted,) = session.open("2.png")
        may_search.set()
        session.wait()
        (searched,) = session.open("2.png")
        assert not np.array_equal(searched.points, refitted.points)
        assert np.array_equal(searched.points[0], better.points[0] + (30, 0))
        assert np.allclose(on_disk(session)["2.png", 1].points, searched.points)


def test_the_pretrained_network_proposes_in_the_background(leaves, tmp_path):
    with Session(
        leaves.folder, start=[write_truth(leaves, ["1.png"], tmp_path / "one.csv")], pretrained=True
    ) as session:
        session.wait()
        if not session.model.slow:
            pytest.skip(f"the network's weights cannot be had: {session.learner.problem}")
        session.open("2.png")
        session.wait()
        (better,) = session.open("2.png")
        assert session.searched
        assert np.allclose(better.points, session.locator().locate(leaves.folder / "2.png").points, atol=1e-3)
        assert error(better, leaves.truth["2.png"]) < 6
        session.place("2.png", NAMES[3], better.points[3] + (3, 0))
        assert 0 < np.abs(session.open("2.png")[0].points - better.points)[4:].max() < 3.5


def test_a_landmark_added_later_is_proposed_in_the_images_already_accepted(leaves, taught):
    taught.accept("2.png")
    before = taught.open("2.png")[0].points
    taught.add_landmark("1.png", "middle", leaves.truth["1.png"].mean(axis=0))
    taught.wait()
    assert taught.next() == "2.png"
    (specimen,) = taught.open("2.png")
    assert np.array_equal(specimen.points[:-1], before)
    assert marks.unreviewed(specimen).tolist() == [False] * len(NAMES) + [True]
    assert np.linalg.norm(specimen.points[-1] - leaves.truth["2.png"].mean(axis=0)) < 10
