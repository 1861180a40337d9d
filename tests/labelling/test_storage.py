"""Nothing is lost. No model is trained here."""

import csv
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from labelling.leaves import click, on_disk, opened

from fewmark import formats
from fewmark.errors import FewmarkError
from fewmark.labelling import Conflict, Session, marks

TRIANGLE = [(10.125, 20.0), (200.3, 31.7), (90.0, 180.001)]


@pytest.fixture(autouse=True)
def untaught(monkeypatch):
    monkeypatch.setattr(Session, "teach", lambda session: None)


def test_opening_writes_no_labels(session):
    session.open(session.next())
    assert list(session.folder.root.glob("landmarks*")) == []


def test_each_edit_is_on_disk_when_it_returns(session):
    for number, point in enumerate(TRIANGLE, 1):
        session.add_landmark("2.png", f"p{number}", point)
        assert np.array_equal(on_disk(session)["2.png", 1].points, TRIANGLE[:number])


def test_a_restart_returns_to_the_unfinished_image(leaves):
    with opened(leaves) as session:
        session.skip("1.png")
        click(session, "4.png", TRIANGLE)
        session.join("4.png", ["a", "c", "b"], closed=True)
        session.rename_landmark("4.png", "a", '=tip, "left"')
        session.mark_missing("4.png", "b")
        session.set_scale("4.png", (0, 0), (30, 40), 10, "µm")
        scheme = session.document.scheme
    with opened(leaves) as session:
        assert (session.next(), session.state("4.png"), session.state("1.png")) == ("4.png", "draft", "skipped")
        (specimen,) = session.open("4.png")
        assert specimen.scheme == scheme
        assert marks.kinds(specimen) == ["placed", "missing", "placed"]
        assert (specimen.scale, specimen.unit) == (0.2, "µm")
        assert session.examples() == []


def test_twenty_saves_change_no_coordinate(leaves):
    points = np.random.default_rng(0).uniform(0, 250, (3, 2))
    with opened(leaves) as session:
        click(session, "1.png", points)
    for round_ in range(20):
        with opened(leaves) as session:
            session.place("2.png", "a", (round_, 5))
    assert np.array_equal(on_disk(session)["1.png", 1].points, points)


def test_a_deleted_images_labels_stay_and_do_not_pass_to_a_namesake(leaves):
    (leaves.folder / "siteA").mkdir()
    (leaves.folder / "2.png").rename(leaves.folder / "siteA/1.png")
    with opened(leaves) as session:
        click(session, "siteA/1.png", TRIANGLE)
        session.accept("siteA/1.png")
    (leaves.folder / "siteA/1.png").rename(leaves.folder / "0.png")
    with opened(leaves) as session:
        assert {session.state(name) for name in session.folder.paths} == {"new"}
        session.place("3.png", "a", (1, 2))
    rows = list(csv.DictReader(session.file.path.read_text().splitlines()))
    assert [(float(row["x"]), float(row["y"])) for row in rows if row["image"] == "siteA/1.png"] == TRIANGLE


def test_a_second_session_on_the_same_labels_is_refused(leaves, session):
    with pytest.raises(FewmarkError, match="open in another"):
        opened(leaves)
    session.close()
    opened(leaves).close()


def test_another_programs_change_is_read_and_not_overwritten(session):
    click(session, "1.png", TRIANGLE)
    session.accept("1.png")
    session.file.path.write_text(session.file.path.read_text().replace("200.3", "77"))
    with pytest.raises(Conflict, match="another program"):
        session.place("1.png", "a", (1, 1))
    session.place("1.png", "a", (1, 1))
    assert on_disk(session)["1.png", 1].points[:2].tolist() == [[1, 1], [77, 31.7]]


def test_labels_from_elsewhere_are_copied_before_the_first_change(leaves):
    path = leaves.folder / "landmarks.csv"
    original = b"Image;Landmark;X;Y;note\r\nC:\\old\\1.PNG;a;1,5;2;keep me\r\nC:\\old\\1.PNG;b;3;4;\r\n"
    path.write_bytes(original)
    with opened(leaves) as session:
        assert session.state("1.png") == "done"
        assert path.read_bytes() == original
        session.place("1.png", "b", (5, 6))
        session.place("1.png", "b", (7, 8))
    assert [copy.read_bytes() for copy in leaves.folder.glob("*original*")] == [original]
    assert on_disk(session)["1.png", 1].points.tolist() == [[1.5, 2], [7, 8]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("budget.csv", "item,cost\npins,3\n", "header"),
        ("other.csv", "image,landmark,x,y\nfish.jpg,1,2,3\n", "labels none of the images"),
        ("solid.csv", "image,landmark,x,y,z\n1.png,1,2,3,4\n", "2-D"),
        ("wings.tps", "LM=1\n1 2\nID=1\n", "--from"),
    ],
)
def test_an_output_that_holds_something_else_is_refused(leaves, name, text, message):
    path = leaves.folder / name
    path.write_text(text)
    with pytest.raises(FewmarkError, match=message):
        opened(leaves, path)
    assert path.read_text() == text


def test_a_failed_save_changes_nothing(session, monkeypatch):
    click(session, "1.png", TRIANGLE)

    def disk_full(*arguments):
        raise FewmarkError("No space left")

    monkeypatch.setattr(formats, "write", disk_full)
    with pytest.raises(FewmarkError, match="No space"):
        session.place("1.png", "a", (1, 1))
    assert np.array_equal(session.open("1.png")[0].points, TRIANGLE)


@pytest.mark.parametrize("survived", range(9))
def test_a_kill_at_any_moment_of_a_save_leaves_all_the_files_old_or_all_new(leaves, monkeypatch, survived):
    killed, moves, move = leaves.folder.with_name("killed"), count(), Path.replace

    def copy_then_move(source, target):
        if next(moves) == survived:
            shutil.copytree(leaves.folder, killed)
        return move(source, target)

    with opened(leaves) as session:
        click(session, "1.png", TRIANGLE)
        session.join("1.png", ["a", "b"])
        session.accept("1.png")
        session.place("2.png", "a", (5, 6))
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", copy_then_move)
            session.rename_landmark("1.png", "a", "tip")
    with Session(killed if killed.exists() else leaves.folder) as session:
        scheme = session.document.scheme
        assert [scheme.names[index] for index in scheme.curves[0].indices] in (["a", "b"], ["tip", "b"])
        assert np.array_equal(session.open("1.png")[0].points, TRIANGLE)
        assert session.open("2.png")[0].points[0].tolist() == [5, 6]


@pytest.mark.parametrize(("locked", "survives"), [("landmarks.csv", "a"), ("landmarks.unfinished.csv", "tip")])
def test_a_file_that_a_spreadsheet_holds_open_leaves_the_files_in_agreement(session, monkeypatch, locked, survives):
    click(session, "1.png", TRIANGLE)
    session.accept("1.png")
    session.place("2.png", "a", (5, 6))
    move = Path.replace

    def refuse(source, target):
        if target.name == locked:
            raise PermissionError(13, "Permission denied")
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(FewmarkError, match=f"{locked}: cannot be written"):
            session.rename_landmark("1.png", "a", "tip")
    with suppress(Conflict):
        session.skip("3.png")
    assert {one.scheme.names[0] for one in on_disk(session).values()} == {survives}
    assert session.document.scheme.names[0] == survives


def test_deleting_the_table_starts_afresh_and_keeps_a_copy_of_unfinished_work(leaves):
    with opened(leaves) as session:
        click(session, "1.png", TRIANGLE)
        session.accept("1.png")
        session.place("2.png", "a", (5, 6))
    session.file.path.unlink()
    with opened(leaves) as session:
        click(session, "3.png", TRIANGLE[:1])
    assert list(on_disk(session)) == [("3.png", 1)]
    assert formats.read(leaves.folder / "landmarks.original.unfinished.csv")[0].points[0].tolist() == [5, 6]


def test_the_files_of_release_0_1_open_whole(leaves):
    shutil.copytree(Path(__file__).with_name("release-0.1"), leaves.folder, dirs_exist_ok=True)
    table, found = (formats.read(leaves.folder / f"landmarks{ending}.csv") for ending in ("", ".found"))
    for _ in ("as they were written", "and as they are written now"):
        with opened(leaves) as session:
            states = [session.state(name) for name in leaves.truth]
            assert states == ["done", "done", "skipped", "draft", "found", "found"]
            assert session.document.corrections() == [4, 2]
            for old in [*table, *found[2:]]:
                (shown,) = session.open(old.name)
                assert np.array_equal(shown.points, old.points, equal_nan=True)
                assert (shown.scheme, shown.sources) == (table[0].scheme, old.sources)
                assert (shown.scale, shown.unit) == ((0.01, "cm") if old.name == "2.png" else (0.0025, "mm"))
            session.skip("6.png")
            session.undo()
    assert [one.name for one in formats.read(session.file.path)] == ["1.png", "2.png"]


def test_undo_and_redo_reach_the_disk(session):
    click(session, "1.png", TRIANGLE)
    session.join("1.png", ["a", "b", "c"])
    session.accept("1.png")
    session.remove_landmark("1.png", "b")
    assert on_disk(session)["1.png", 1].scheme.curves[0].indices == (0, 1)
    assert [session.undo() for _ in range(6)] == ["1.png"] * 6
    assert on_disk(session) == {}
    for _ in range(5):
        session.redo()
    specimen = on_disk(session)["1.png", 1]
    assert np.array_equal(specimen.points, TRIANGLE)
    assert specimen.scheme.curves[0].indices == (0, 1, 2)


def test_one_scale_for_all_leaves_an_images_own_alone(session):
    click(session, "1.png", TRIANGLE)
    session.set_scale("1.png", (0, 0), (10, 0), 1, "cm")
    session.set_scale("2.png", (0, 0), (10, 0), 5, "mm", everywhere=True)
    session.set_scale("3.png", (0, 0), (10, 0), 20, "mm", everywhere=True)
    assert [session.open(f"{number}.png")[0].scale for number in range(1, 5)] == [0.1, 2, 2, 2]


@pytest.mark.parametrize(
    ("edit", "arguments"),
    [
        ("place", ["z", (1, 2)]),
        ("place", ["a", (np.nan, 2)]),
        ("place", ["a", "here"]),
        ("place", ["a", (1, 2), 1]),
        ("add_landmark", ["a", (1, 2)]),
        ("rename_landmark", ["a", "two\nlines"]),
        ("join", [["a", "a"]]),
        ("rename_landmark", ["a", "B"]),
        ("add_outline", [[(0, 0), (50, 50)], 3]),
        ("add_outline", [[(0, 0)], 30]),
        ("trace", ["a", [(0, 0), (50, 50)]]),
        ("set_scale", [(1, 1), (1, 1), 5, "mm"]),
    ],
)
def test_a_bad_edit_is_refused(session, edit, arguments):
    click(session, "1.png", TRIANGLE)
    before = session.file.unfinished.read_bytes()
    with pytest.raises(FewmarkError):
        getattr(session, edit)("1.png", *arguments)
    assert session.file.unfinished.read_bytes() == before
