"""Does the automatic mixture help on real images? python examples/mixture_on_real_images.py DATASET...

Each dataset is a folder with images/, landmarks.csv, boxes.csv, perhaps curves.json, and a split.json that lists the
"pool" and "test" images. The first 30 of the pool train. Errors are means, in % of the true landmarks' diagonal.
"""

import json
import sys
from pathlib import Path

import numpy as np

import fewmark
from fewmark.formats.boxes import read_boxes
from fewmark.geometry.pose import diagonal

LABELS, FAILED = 30, 20.0


def error(locator, tests, boxes):
    errors = []
    for one in tests:
        fit = locator.locate(one.image, box=boxes[one.name][0])
        distance = np.nanmean(np.linalg.norm(fit.guess - one.points, axis=1))
        errors.append(FAILED if fit.status == "failed" else 100 * distance / diagonal(one.points))
    return np.mean(errors)


print("| Dataset | Components | Default | `components=1` |\n|---|---|---|---|")
for folder in map(Path, sys.argv[1:]):
    split, boxes = json.loads((folder / "split.json").read_text()), read_boxes(folder / "boxes.csv")
    curves = next(folder.glob("curves.json"), None)
    named = {one.name: one for one in fewmark.read(folder / "landmarks.csv", folder / "images", curves=curves)}
    examples, tests = ([named[name] for name in names] for names in (split["pool"][:LABELS], split["test"]))
    default, plain = (fewmark.train(examples, components=count, pretrained=False) for count in (None, 1))
    errors = " | ".join(f"{error(locator, tests, boxes):.3f}" for locator in (default, plain))
    print(f"| {folder.name} | {len(default.shape_model.weights)} | {errors} |", flush=True)
