import io
import os
import shutil
import sys
from pathlib import Path

import pytest

from fewmark.cli.console import escape_unprintable
from fewmark.errors import FewmarkError
from fewmark.files import RECORD, check_output, expand_wildcards, is_own_output, record_output


def written(path, text, command="locate"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    record_output(path, command)
    return path


def test_the_record_travels_with_its_folder_and_is_one_file(tmp_path):
    for number in range(5):
        written(tmp_path / "here" / f"{number}.png", str(number))
    there = shutil.move(tmp_path / "here", tmp_path / "there")
    assert {path.name for path in there.iterdir()} == {RECORD, *(f"{number}.png" for number in range(5))}
    assert is_own_output(there / "3.png", "locate") and not is_own_output(there / "3.png", "convert")


def test_a_record_that_is_cut_short_or_begun_again_still_serves(tmp_path):
    first = written(tmp_path / "a.csv", "a")
    assert is_own_output(first, "locate")
    (tmp_path / RECORD).write_text("0123")
    second = written(tmp_path / "b.csv", "b")
    assert is_own_output(second, "locate") and not is_own_output(first, "locate")


def test_another_accounts_record_is_taken_over(tmp_path, monkeypatch):
    first = written(tmp_path / "a.csv", "a")
    os.link(tmp_path / RECORD, tmp_path / "theirs")
    before = (tmp_path / "theirs").read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions would not stop root
    second = written(tmp_path / "b.csv", "b")
    assert is_own_output(first, "locate") and is_own_output(second, "locate")
    assert (tmp_path / "theirs").read_bytes() == before


def test_force_keeps_a_copy_of_edited_work_and_never_takes_an_input(tmp_path):
    path = written(tmp_path / "a.csv", "found")
    check_output(path, "locate", force=True)
    assert not list(tmp_path.glob("*.bak"))
    for edit in ("corrected", "corrected again", "corrected again"):
        path.write_text(edit)
        with pytest.raises(FewmarkError, match="--force"):
            check_output(path, "locate")
        check_output(path, "locate", force=True)
    assert sorted(copy.read_text() for copy in tmp_path.glob("a.csv.*.bak")) == ["corrected", "corrected again"]
    with pytest.raises(FewmarkError, match="also an input"):
        check_output(path, "locate", [path], force=True)


def test_wildcards_that_the_shell_left(tmp_path):
    folder = tmp_path / "site [1]"
    folder.mkdir()
    for name in ("b.tps", "a.tps", "._a.tps", "a.csv"):
        (folder / name).touch()
    given = [folder / "*.tps", folder / "a.csv", Path("*.absent")]
    assert expand_wildcards(given) == [folder / "a.tps", folder / "b.tps", *given[1:]]


def test_any_name_can_be_printed_to_a_windows_pipe(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    escape_unprintable()
    print("Flügel 翅", end="", flush=True)
    assert stream.buffer.getvalue() == b"Fl\xfcgel \\u7fc5"
