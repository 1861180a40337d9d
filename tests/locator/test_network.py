import hashlib
import pickle
import zipfile

import numpy as np
import pytest
from PIL import Image
from scenes import error, leaves, moved
from scipy.special import erf, softmax

import fewmark
from fewmark import FewmarkError
from fewmark.features import network
from fewmark.features import weights as weights_file
from fewmark.features.protocol import Patches, lattice
from fewmark.features.scene import Pixels, Scene
from fewmark.finders.heads import Copy, HeadSettings, train_heads
from fewmark.finders.heat_maps import Maps, View, expected_errors
from fewmark.finders.peaks import Responses
from fewmark.geometry.pose import rotation


def plain_tokens(weights, inputs):
    """The transformer as its paper gives it, in double precision."""

    def layer(values, name):
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normal(values, name):
        values = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(values.var(axis=1, keepdims=True) + 1e-6)
        return values * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    values, kept = inputs.astype(float), []
    for block in (f"encoder.layer.{number}" for number in range(11)):
        inner = normal(values, f"{block}.norm1")
        query, key, value = (
            layer(inner, f"{block}.attention.attention.{part}").reshape(-1, 6, 64).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attended = (softmax(query @ key.mT / 8, axis=2) @ value).swapaxes(0, 1).reshape(-1, 384)
        values = values + layer(attended, f"{block}.attention.output.dense") * weights[f"{block}.layer_scale1.lambda1"]
        inner = layer(normal(values, f"{block}.norm2"), f"{block}.mlp.fc1")
        inner = layer(inner * (1 + erf(inner / 2**0.5)) / 2, f"{block}.mlp.fc2")
        values = values + inner * weights[f"{block}.layer_scale2.lambda1"]
        kept.append(values[1:])
    return [kept[4], kept[7], kept[10]]


def test_tokens_agree_with_a_plain_transformer(weights):
    """At the size that it was trained on, the positions need no resampling."""
    rgb = leaves(1, seed=0, size=518, colour=True)[0][0].astype("f") / 255
    patches = ((rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).reshape(37, 14, 37, 14, 3)
    inputs = np.einsum(
        "aybxc,ocyx->abo", patches, weights["embeddings.patch_embeddings.projection.weight"], optimize=True
    )
    inputs = inputs.reshape(-1, 384) + weights["embeddings.patch_embeddings.projection.bias"]
    inputs = np.vstack([weights["embeddings.cls_token"][0], inputs]) + weights["embeddings.position_embeddings"][0]
    plain = np.stack(plain_tokens(weights, inputs), axis=1)
    plain -= plain.mean(axis=2, keepdims=True)
    plain /= np.linalg.norm(plain, axis=2, keepdims=True)
    exact, quantised = (network.Network(weights, one).tokens(rgb).reshape(plain.shape) for one in (False, True))
    np.testing.assert_allclose(exact, plain, atol=1e-3)
    assert np.vecdot(quantised, plain).mean() > 0.97


def test_a_crop_turns_with_its_image(weights):
    pixels, points = leaves(1, seed=0)[0]
    turned, pose = moved(pixels, 90, 2)
    frame, offsets = 12 * rotation(0.3), lattice([4, 6])[None]
    first, second = (
        network.Dino().describe(Scene(Pixels(image.astype(np.uint8), 2)), Patches(centre[None], own[None], 1), offsets)
        for image, centre, own in ((pixels, points[2], frame), (turned, pose(points[2]), pose.matrix @ frame))
    )
    assert np.vecdot(first, second).mean() > 0.9 * 3


def test_a_head_without_a_fold_has_not_seen_it():
    rng, copies = np.random.default_rng(0), []
    for number in range(40):
        tokens, (x, y) = rng.normal(0, 0.05, (7, 7, 12)).astype("f"), rng.integers(-2, 3, 2)
        tokens[y + 3, x + 3, number % 2] += 1  # each fold's landmark looks its own way
        copies.append(Copy(tokens, np.array([[x, y]], float), number % 2))
    heads = train_heads(copies, HeadSettings(split=1, ridge=0.01), 2, 2)
    x, y = copies[0].points[0].astype(int) + 3
    assert [round(float(head(copies[0].tokens)[0, y, x])) for head in heads] == [1, 0, 1]


def test_maps_of_another_view_are_blended_in_where_they_belong():
    def ramp(view):
        """Two places to a token, each holding x + 10 y."""
        rows, columns = (np.arange(4 * reach + 2) / 2 - reach - 0.25 for reach in view.reach[::-1])
        places = view.centre + np.stack(np.meshgrid(columns, rows), axis=2) @ view.frame.T
        return Maps(view, (places @ [1, 10])[None])

    near = View(np.array([50.0, 40]), 2 * rotation(0.5) * [-1, 1], np.array([3, 2]))
    own = Maps(near, np.zeros((2, 10, 14)))
    own.blend(ramp(View(np.array([45.0, 45]), 7 * np.eye(2), np.array([4, 5]))), 0.25)
    np.testing.assert_allclose(own.values, [ramp(near).values[0] / 4, np.zeros((10, 14))])


def test_the_expected_error_counts_vague_and_rival_peaks():
    offsets = lattice([60, 60]).T.astype("f")

    def bump(x, deviation):
        return -((offsets[0] - x) ** 2 + offsets[1] ** 2) / (2 * deviation**2) / 20

    values = np.array([bump(0, 2), bump(0, 6), np.maximum(bump(0, 0.1), bump(40, 0.1))])
    maps = Responses(values, offsets, np.zeros((3, 2)), np.tile(np.eye(2), (3, 1, 1)), np.arange(3), None, 0, ())
    errors = 1e4 * expected_errors(maps, np.zeros((4, 2)), 1e4)
    rayleigh = np.sqrt(np.pi / 2)
    np.testing.assert_allclose(errors, [2 * rayleigh, 6 * rayleigh, 20, errors[:3].mean()], rtol=0.01)


@pytest.fixture(scope="module")
def guided(weights):
    return fewmark.train(*zip(*leaves(1, seed=3, colour=True)))


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("FEWMARK_WEIGHTS", str(tmp_path))
    monkeypatch.setattr(network, "_loaded", network._loaded.__wrapped__)


def only_network(locator):
    locator = pickle.loads(pickle.dumps(locator))
    vars(locator)["stages"] = {"network": locator.network}
    return locator


def test_the_network_finds_any_pose_in_grey_too_and_survives_saving(guided, tmp_path):
    guided.save(tmp_path / "model.fewmark")
    assert sum(member.file_size for member in zipfile.ZipFile(tmp_path / "model.fewmark").infolist()) < 4e6
    loaded = only_network(fewmark.load(tmp_path / "model.fewmark"))
    for options in {"colour": True}, {"colour": True, "angle": 150, "scale": 0.7}, {"angle": 40}:
        pixels, truth = leaves(1, seed=5, **options)[0]
        (fit,) = loaded.locate_all(pixels)
        assert fit.stage == "network" and error(fit.points, truth) < 2
    np.testing.assert_array_equal(fit.points, only_network(guided).locate(pixels).points)
    assert error(loaded.locate(pixels, start=truth + 6).points, truth) < 1.5
    assert loaded.locate_all(np.random.default_rng(0).random((200, 200))) == []


def test_an_easy_image_does_not_run_the_network(guided):
    assert guided.pretrained and guided.locate(leaves(1, seed=3, colour=True)[0][0]).stage == "patches"


def test_a_fast_search_leaves_the_network_to_models_whose_patches_are_poor(weights, unseen):
    images, points = zip(*leaves(5, seed=2))
    rough = np.array(points) + np.random.default_rng(0).normal(0, 4, np.shape(points))
    locator = fewmark.train(images, rough, pretrained=True)
    assert locator.locate(unseen[0][0]).stage == "network" != locator.locate(unseen[0][0], fast=True).stage


def test_where_patches_are_enough_the_weights_are_not_asked_for(offline):
    locator = fewmark.train(*zip(*leaves(3, seed=2)))
    assert not locator.pretrained and not locator.notes


def test_without_the_weights_training_goes_on_and_locating_stops(guided, offline, unseen, tmp_path):
    locator = fewmark.train(*zip(*leaves(1, seed=3)))
    assert not locator.pretrained and "patches alone" in locator.notes[0]
    assert error(locator.locate(unseen[0][0]).points, unseen[0][1]) < 1.5
    with pytest.raises(FewmarkError, match="FEWMARK_WEIGHTS"):
        guided.locate(unseen[0][0])
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(FewmarkError, match="not the pretrained network"):
        guided.locate(unseen[0][0])


def test_the_weights_can_come_from_a_folder(weights, monkeypatch, tmp_path):
    content = weights_file._downloaded().read_bytes()
    assert hashlib.sha256(content).hexdigest() == weights_file.SHA256
    (tmp_path / "model.safetensors").write_bytes(content)
    monkeypatch.setenv("FEWMARK_WEIGHTS", str(tmp_path))
    monkeypatch.delattr(weights_file, "_downloaded")
    assert weights_file.read_weights().keys() == weights.keys()


def test_one_label_learns_from_the_other_images_of_its_folder(cli, tmp_path, unseen):
    drawn = leaves(13, seed=15)
    for number, (pixels, _) in enumerate(drawn):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    (tmp_path / "5.png").write_bytes(b"no picture")
    rows = ["image,landmark,x,y", *(f"0.png,p{index},{x},{y}" for index, (x, y) in enumerate(drawn[0][1]))]
    (tmp_path / "labels.csv").write_text(table := "\n".join(rows), encoding="utf-8")
    run = cli("train", tmp_path / "labels.csv", "--images", tmp_path, "--no-pretrained", "-o", tmp_path / "m.fewmark")
    assert "its own surest fits" in run.err and (tmp_path / "labels.csv").read_text(encoding="utf-8") == table
    wiser = fewmark.load(tmp_path / "m.fewmark")
    assert (wiser.examples, wiser.expected_error) == (1, None)
    fits = [wiser.locate(pixels) for pixels, _ in unseen]
    assert np.mean([np.linalg.norm(f.points - t, axis=1) <= f.radius for f, (_, t) in zip(fits, unseen)]) > 0.8
