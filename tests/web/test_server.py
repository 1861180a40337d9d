"""The routes and their guards, called in this process."""

from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from labelling.leaves import NAMES, click, leaf_folder, opened, write_truth
from PIL import Image, ImageOps
from starlette.testclient import TestClient

from fewmark import formats
from fewmark.image.read import read_image
from fewmark.labelling import Session
from fewmark.web import downloads
from fewmark.web.app import create_app
from fewmark.web.server import listen

HOME = "http://127.0.0.1:8123"


@pytest.fixture
def leaves(tmp_path):
    return leaf_folder(tmp_path / "leaves", 3)


@pytest.fixture
def session(leaves):
    with opened(leaves) as session:
        yield session


@pytest.fixture
def client(session):
    return TestClient(create_app(session, "secret", "once"), base_url=HOME)


def picture(client, name, **query):
    client.post("/secret/api/open", json={"rescan": True})
    response = client.get("/secret/api/picture", params={"name": name, **query})
    return np.asarray(Image.open(BytesIO(response.content)).convert("L"))


def test_it_listens_on_loopback_only():
    with listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(
    "path", ["/", "/?token=wrong", "/?token=é", "/api/status", "/secre/api/status", "/once/api/status"]
)
def test_everything_needs_the_token(client, path):
    response = client.get(path)
    assert response.status_code == 403
    assert "secret" not in response.text
    assert "prints a new address" in response.text


def test_the_browsers_ticket_works_once(client):
    assert [client.get("/?token=once").status_code for _ in range(2)] == [200, 403]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1.example.test:8123"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(client, headers):
    assert client.post("/secret/api/open", json={}, headers={"Origin": HOME}).status_code == 200
    assert client.post("/secret/api/open", json={}, headers=headers).status_code == 403


def test_no_file_outside_the_folder_is_served(leaves, client, tmp_path):
    outside = tmp_path / "private.png"
    Image.new("L", (8, 8)).save(outside)
    (leaves.folder / "link.png").symlink_to(outside)
    client.post("/secret/api/open", json={"rescan": True})
    (leaves.folder / "2.png").unlink()
    (leaves.folder / "2.png").symlink_to(outside)
    for name in ["../private.png", str(outside), "link.png", "2.png"]:
        assert client.get("/secret/api/picture", params={"name": name}).status_code == 400
    assert client.get("/secret/static/%2e%2e/app.py").status_code == 404


def test_a_tab_cannot_overwrite_what_it_has_not_seen(session, client):
    click(session, "1.png", [(1, 1), (50, 1), (1, 50)])
    stamp = client.post("/secret/api/open", json={"name": "1.png"}).json()["sheet"]["stamp"]
    edit = {"action": "place", "name": "1.png", "stamp": stamp, "landmark": "a", "specimen": 0, "snap": True}
    assert client.post("/secret/api/edit", json=edit | {"point": [5, 5]}).status_code == 200
    assert client.post("/secret/api/edit", json=edit | {"point": [9, 9]}).status_code == 409
    assert formats.read(session.file.unfinished)[0].points[0].tolist() == [5, 5]


@pytest.mark.parametrize("body", [b"", b"[1]", b"{}", b'{"action": "close", "name": "1.png", "stamp": ""}'])
def test_a_bad_request_gets_a_message(client, body):
    response = client.post("/secret/api/edit", content=body)
    assert response.status_code == 400
    assert response.json()["error"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_browser_gets_the_fitters_pixels_in_every_orientation(leaves, client, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = leaves.folder / "turned.jpg"
    Image.open(leaves.folder / "1.png").crop((0, 0, 200, 120)).save(path, exif=exif)
    shown = picture(client, "turned.jpg")
    assert np.array_equal(shown, ImageOps.exif_transpose(Image.open(path)))
    assert np.array_equal(shown, read_image(path).grey)


@pytest.mark.parametrize("name", ["deep.png", "deep.dcm"])
def test_deep_images_keep_their_grid_and_show_fine_steps_in_a_narrow_window(leaves, client, name):
    ramp = np.tile(np.arange(20_000, 24_000, dtype=np.uint16), (6, 1))
    if name.endswith(".dcm"):
        itk = pytest.importorskip("SimpleITK")
        itk.WriteImage(itk.GetImageFromArray(ramp), leaves.folder / name)
    else:
        Image.fromarray(ramp).save(leaves.folder / name)
    assert np.abs(picture(client, name) - (ramp - 20_000) / 4000 * 255).max() < 1.5
    narrow = picture(client, name, low=0.5, high=0.6)
    assert np.abs(narrow - np.clip((ramp - 22_000.0) / 400, 0, 1) * 255).max() < 4
    assert len(np.unique(narrow)) == 256


@pytest.mark.parametrize("ending", downloads.LABEL_ENDINGS)
def test_each_export_reads_back(leaves, tmp_path, ending, monkeypatch):
    monkeypatch.setattr(Session, "teach", lambda session: None)
    with opened(leaves, None, write_truth(leaves, ["1.png", "3.png"], tmp_path / "given.csv")) as session:
        client = TestClient(create_app(session, "secret"), base_url=HOME)
        response = client.post("/secret/api/export", json={"format": ending, "predictions": False})
    if response.headers["X-File-Name"].endswith(".zip"):
        ZipFile(BytesIO(response.content)).extractall(tmp_path)
    else:
        (tmp_path / f"landmarks{ending}").write_bytes(response.content)
    specimens = formats.read(tmp_path / f"landmarks{ending}", leaves.folder)
    assert [one.name for one in specimens] == ["1.png", "3.png"]
    names = specimens[1].scheme.names  # some formats keep no names, and one no order
    points = specimens[1].points[[names.index(name) if name in names else row for row, name in enumerate(NAMES)]]
    assert np.abs(points - leaves.truth["3.png"]).max() <= (0.5 if ending == ".xml" else 1e-3)


def test_the_command_names_what_is_wrong(cli, leaves, session, tmp_path):
    (tmp_path / "empty").mkdir()
    with listen(0) as taken:
        for words, message in [
            ([tmp_path / "absent"], "is not a folder"),
            ([tmp_path / "empty"], "holds no images"),
            ([leaves.folder], "open in another"),
            ([leaves.folder, "--port", taken.getsockname()[1]], "cannot be used"),
        ]:
            result = cli("label", *words, "--no-browser")
            assert (result.code, result.out) == (1, "")
            assert message in result.err
