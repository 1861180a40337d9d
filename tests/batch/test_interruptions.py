import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import fewmark
from fewmark.batch import locate_to_file

FOUND, JOURNAL = Path("found.csv"), Path("found.csv.progress")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, named pipes and resource limits")


def interrupt(model, after=5, **options):
    def progress(step, done, total):
        if done == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        locate_to_file(model, "photos", FOUND, fast=True, progress=progress, **options)


def resume(model, **options):
    """How many results were reused, having checked that the output is that of an unbroken run."""
    options = {"fast": True} | options
    reused = locate_to_file(model, "photos", FOUND, **options).reused
    locate_to_file(model, "photos", "unbroken.csv", jobs=1, **options)
    assert FOUND.read_bytes() == Path("unbroken.csv").read_bytes()
    assert Path("found.draws").read_bytes() == Path("unbroken.draws").read_bytes()
    assert not list(Path().glob("*.progress*"))
    return reused


def command(leaves, *options):
    return [sys.executable, "-m", "fewmark", "locate", leaves.model, "photos", "--fast", "-o", FOUND, *options]


def test_a_changed_image_is_searched_again_even_with_its_size_and_date_kept(leaves, photos):
    PIL.Image.open(photos / "6.png").save(photos / "0.bmp")
    interrupt(leaves.model)
    before = (photos / "0.bmp").stat()
    PIL.Image.open(photos / "7.png").save(photos / "0.bmp")
    os.utime(photos / "0.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resume(leaves.model) == 4


def test_images_may_come_and_go_between_runs(leaves, photos):
    interrupt(leaves.locator)
    (photos / "1.png").rename(photos / "0a.png")
    assert resume(leaves.model) == 4


def test_nothing_is_reused_from_other_options_or_another_model(leaves, photos):
    shutil.copy(leaves.model, "model.fewmark")
    interrupt("model.fewmark")
    assert resume("model.fewmark", fast=False) == 0
    for option in ({"tolerance": "1%"}, {"specimens": 1}, {"scale": "1mm"}):
        interrupt("model.fewmark", after=1)
        assert resume("model.fewmark", **option) == 0
    interrupt("model.fewmark")
    assert resume("model.fewmark", boxes={"2.png": [30, 30, 220, 220]}) == 4
    interrupt("model.fewmark")
    fewmark.train([photos / "0.png"], [leaves.truth["0.png"]], scheme=leaves.locator.scheme, pretrained=False).save(
        "model.fewmark"
    )
    assert resume("model.fewmark") == 0


def test_a_lost_mask_is_made_again_and_half_written_files_go(leaves, photos):
    interrupt(leaves.model, masks="masks")
    Path("masks/1.png").rename("masks/.0123abcd.1.png")
    Path(".0123abcd.found.csv").write_text("image,land")
    Path(".0123abcd.notes.csv").write_text("not ours")
    assert resume(leaves.model, masks="masks") == 4
    assert sorted(path.name for path in Path("masks").glob("*.png")) == list(leaves.truth)
    assert list(Path().glob(".*.csv")) == [Path(".0123abcd.notes.csv")]


def test_labels_saved_under_the_outputs_name_during_the_run_survive(leaves, photos):
    with pytest.raises(fewmark.FewmarkError, match=r"did not write.*same command"):
        locate_to_file(leaves.model, photos, FOUND, fast=True, progress=lambda *_: FOUND.write_text("mine"))
    assert FOUND.read_text() == "mine"
    FOUND.unlink()
    assert resume(leaves.model) == 8


def test_a_damaged_journal_is_named(cli, leaves, photos):
    JOURNAL.write_bytes(np.random.default_rng(0).bytes(5000))
    done = cli("locate", leaves.model, photos, "-o", FOUND)
    assert done.code == 1 and "found.csv.progress: is damaged" in done.err


def heed():
    """Tests that run in a shell's background inherit an ignored Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_command_keeps_others_out_leaves_no_worker_and_continues(cli, leaves, photos, stop):
    # Reading a named pipe stalls the run; the unreadable image before it tells when it has got that far.
    (photos / "5.png").write_bytes(b"no")
    (photos / "7.png").unlink()
    os.mkfifo(photos / "7.png")
    with subprocess.Popen(command(leaves, "--jobs", "2"), stderr=subprocess.PIPE, text=True, preexec_fn=heed) as run:
        try:
            assert any("5.png" in line for line in run.stderr)
            assert "another `fewmark locate`" in cli("locate", leaves.model, photos / "0.png", "-o", FOUND).err
        finally:
            run.send_signal(getattr(signal, stop))
        try:
            _, said = run.communicate(timeout=60)  # ends only when every worker has let go of the pipe
        finally:
            run.kill()
    assert not FOUND.exists() and "Traceback" not in said
    assert stop == "SIGKILL" or (run.returncode == 130 and "same command again" in said)
    (photos / "7.png").unlink()
    shutil.copytree(leaves.photos, photos, dirs_exist_ok=True, ignore=lambda _, names: set(names) - {"5.png", "7.png"})
    assert resume(leaves.model) in (5, 6)


@posix
def test_a_full_disk_loses_nothing(leaves, photos):
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(step, done, total):
        if done == 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, hard))

    try:
        with pytest.raises(fewmark.FewmarkError, match=r"disk space.*same command"):
            locate_to_file(leaves.model, photos, FOUND, fast=True, jobs=1, progress=fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert resume(leaves.model) == 3


def test_a_run_with_an_unreadable_image_is_cheap_to_repeat_once_make_has_deleted_its_output(leaves, photos):
    (photos / "3.png").write_bytes(b"no")
    assert len(locate_to_file(leaves.model, "photos", FOUND, fast=True).errors) == 1
    FOUND.unlink()
    shutil.copy(leaves.photos / "3.png", photos)
    (photos / "0.png").chmod(0o444)  # which changes nothing that matters
    assert resume(leaves.model) == 7
