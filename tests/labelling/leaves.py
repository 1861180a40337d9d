"""Folders of drawn leaves to label."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from PIL import Image

from fewmark import formats
from fewmark.data.specimen import Specimen
from fewmark.demo.leaves import SCHEME, draw_leaf
from fewmark.labelling import Session

NAMES = SCHEME.names


@cache
def _leaf(seed):
    return draw_leaf(np.random.default_rng(seed))


def leaf_folder(folder, count=6):
    folder.mkdir()
    truth = {}
    for number in range(1, count + 1):
        pixels, points = _leaf(number)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        truth[f"{number}.png"] = points.round(3)
    return SimpleNamespace(folder=folder, truth=truth)


def write_truth(leaves, names, path):
    formats.write([Specimen(name, leaves.truth[name], SCHEME) for name in names], path)
    return path


def write_predictions(leaves, path, doubtful=(), failed=()):
    """As from `locate`, with every point two pixels off."""

    reasons = {"check": "hidden", "failed": "not found"}

    def prediction(name, points):
        status = "failed" if name in failed else "check" if name in doubtful else "ok"
        count = len(points)
        points = points + (np.nan if name in failed else 2)
        return Specimen(
            name,
            points,
            SCHEME,
            sources=("predicted",) * count,
            radius=np.full(count, 4.0),
            statuses=(status,) * count,
            reasons=(reasons.get(status, ""),) * count,
        )

    formats.write([prediction(name, points) for name, points in leaves.truth.items()], path)
    return path


def opened(leaves, labels=None, *start):
    """A session that never needs the network."""
    return Session(leaves.folder, labels, start=start, pretrained=False)


def started(leaves):
    session = opened(leaves, None, write_truth(leaves, ["1.png"], leaves.folder.parent / "first.csv"))
    session.wait()
    return session


def click(session, name, points):
    """Label from nothing, with landmarks a, b, c..."""
    for landmark, point in zip("abcdefgh", points):
        session.add_landmark(name, landmark, point)


def on_disk(session):
    """The accepted and the unfinished specimens."""
    tables = [path for path in (session.file.path, session.file.unfinished) if path.exists()]
    return {(one.name, one.object): one for path in tables for one in formats.read(path)}
