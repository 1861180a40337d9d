"""The public datasets, as the benchmarks of pictures read and score them."""

import json
from functools import cache

import numpy as np
import PIL.Image

import fewmark
from fewmark.formats.boxes import read_boxes
from fewmark.geometry.pose import diagonal, rotation
from fewmark.image.read import read_image

STANDARD = ["flywing", "imm-hands", "imm-frontal", "ceph", "jsrt", "lfpw"]
VARIED = ["cichlids", "salamanders", "mouse-openfield", "mouse-reaching", "mirror-mouse", "spine-xray", "trilobites"]
FACES = {"imm-frontal", "lfpw"}
GOOD, GROSS, WORST = 2.5, 5.0, 20.0


class Dataset:
    def __init__(self, folder):
        split, curves = json.loads((folder / "split.json").read_text()), folder / "curves.json"
        read = fewmark.read(folder / "landmarks.csv", folder / "images", curves=curves if curves.exists() else None)
        self.specimens = {one.name: one for one in read}
        self.name, self.boxes = folder.name, read_boxes(folder / "boxes.csv")
        self.pool, self.test = ([self.specimens[name] for name in split[part]] for part in ("pool", "test"))
        self.locator = cache(self._trained)

    def _trained(self, labels):
        """As the command trains, with the folder's other images."""
        others = [one.image for _, one in sorted(self.specimens.items()) if one not in self.pool[:labels]]
        return fewmark.train(self.pool[:labels], unlabelled=others)


def error(fit, truth):
    """In % of the diagonal, over the landmarks that have a label."""
    if fit is None or fit.failed:
        return WORST
    return min(100 * np.nanmean(np.linalg.norm(fit.points - truth, axis=1)) / diagonal(truth), WORST)


def turned(specimen, degrees, mirrored, scale=1.0):
    """The grey image on a canvas that holds all of it, filled with its mean, and its points."""
    pixels, points = read_image(specimen.image, colour=False).grey, specimen.points
    if mirrored:
        pixels, points = pixels[:, ::-1], points * [-1, 1] + [pixels.shape[1] - 1, 0]
    canvas = PIL.Image.fromarray(pixels).rotate(degrees, PIL.Image.BILINEAR, expand=True, fillcolor=int(pixels.mean()))
    centred = (points - (np.array(pixels.shape[::-1]) - 1) / 2) @ rotation(np.radians(degrees))
    sizes = np.rint(scale * np.array(canvas.size)).astype(int)
    return np.asarray(canvas.resize(sizes.tolist())), centred * sizes / canvas.size + (sizes - 1) / 2


def table(*header):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
