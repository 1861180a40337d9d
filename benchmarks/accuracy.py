"""Accuracy and trust on the six image datasets, as the tables of docs/accuracy.md.

python benchmarks/accuracy.py DATA [DATASET...] [--labels 1,3,10,30] [--only main,turned,foreign] [--plot PNG]
"""

import argparse
import csv
import json
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image

import fewmark
from fewmark.formats.boxes import read_boxes
from fewmark.geometry.pose import diagonal, rotation
from fewmark.image.read import read_image
from fewmark.workers import in_threads

DATASETS = ["flywing", "imm-hands", "imm-frontal", "ceph", "jsrt", "lfpw"]
FACES = {"imm-frontal", "lfpw"}
GROSS, FAILED = 5.0, 20.0


class Dataset:
    def __init__(self, folder):
        split = json.loads((folder / "split.json").read_text())
        specimens = {one.name: one for one in fewmark.read(folder / "landmarks.csv", folder / "images")}
        self.name, self.boxes = folder.name, read_boxes(folder / "boxes.csv")
        self.pool, self.test = ([specimens[name] for name in split[part]] for part in ("pool", "test"))
        self.locator = cache(lambda labels: fewmark.train(self.pool[:labels]))

    def fits(self, labels, boxed, fast=False):
        def first(specimen):
            if boxed:
                return locator.locate(specimen.image, box=self.boxes[specimen.name][0], fast=fast)
            return next(iter(locator.locate_all(specimen.image, fast=fast)), None)

        locator = self.locator(labels)
        return list(in_threads(first, self.test))

    def errors(self, fits):
        return np.array([error(fit, specimen.points) for fit, specimen in zip(fits, self.test)])


def error(fit, truth):
    if fit is None or fit.failed:
        return FAILED
    return 100 * np.linalg.norm(fit.points - truth, axis=1).mean() / diagonal(truth)


def table(*header):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")


def main_table(datasets, counts, peers):
    table("Dataset", "Labels", "Error", "No box", "`--fast`", "Best peer", "dlib", "Coverage", "Slack", "All `ok`")
    results, ratios, tally = {}, [], np.zeros(4, int)
    for data in datasets:
        for labels in counts:
            fits, others = data.fits(labels, True), dict(peers[data.name, labels])
            errors, unboxed = data.errors(fits), data.errors(data.fits(labels, False))
            fast = data.errors(data.fits(labels, True, fast=True))
            found = [(fit, one.points) for fit, one in zip(fits, data.test) if not fit.failed]
            distances = np.array([np.linalg.norm(fit.points - truth, axis=1) for fit, truth in found])
            radii, passed = np.array([fit.radius for fit, _ in found]), np.array([fit.status == "ok" for fit in fits])
            gross = (errors > GROSS) & (errors != FAILED)
            tally += len(fits), len(fits) - len(found), gross.sum(), (gross & passed).sum()
            results[data.name, labels] = errors.mean()
            ratios.append([errors.mean() / others[name] for name in ("recipe", "dlib")])
            del others["recipe"]
            best = min(others, key=others.get)
            ratios[-1].append(errors.mean() / others[best])
            clean = f" ({np.mean(unboxed <= GROSS):.0%} sound)" if (unboxed > GROSS).any() else ""
            print(
                f"| {data.name} | {labels} | **{errors.mean():.2f}** | {unboxed.mean():.2f}{clean} | {fast.mean():.2f} "
                f"| {others[best]:.2f} {best} | {others['dlib']:.2f} | {np.mean(distances <= radii):.0%} "
                f"| {np.median(radii) / np.percentile(distances, 90):.1f} | {passed.mean():.0%} |",
                flush=True,
            )
    print("\nError / prototype {:.3f}, / dlib {:.2f}, / best peer {:.2f}".format(*np.exp(np.log(ratios).mean(axis=0))))
    print("{} images: {} failed, {} gross errors, of which {} passed as ok".format(*tally))
    return results


def turned(specimen, degrees, mirrored):
    """The image on a canvas that holds all of it, filled with its mean, and its points."""
    pixels = read_image(specimen.image).grey
    pixels, points = (
        (pixels[:, ::-1], specimen.points * [-1, 1] + [pixels.shape[1] - 1, 0])
        if mirrored
        else (pixels, specimen.points)
    )
    canvas = PIL.Image.fromarray(pixels).rotate(degrees, PIL.Image.BILINEAR, expand=True, fillcolor=int(pixels.mean()))
    centred = points - (np.array(pixels.shape[::-1]) - 1) / 2
    return np.asarray(canvas), centred @ rotation(np.radians(degrees)) + (np.array(canvas.size) - 1) / 2


def turned_table(datasets):
    table("Dataset", "Upright", "Turned, half mirrored", "Side reported rightly")
    for data in datasets:
        if data.name not in FACES:
            angles, errors, sides = np.random.default_rng(0).uniform(0, 360, len(data.test)), [], []
            for number, specimen in enumerate(data.test):
                pixels, truth = turned(specimen, angles[number], number % 2)
                fit = next(iter(data.locator(10).locate_all(pixels)), None)
                errors.append(error(fit, truth))
                sides.append(fit is not None and fit.mirrored == number % 2)
            upright = data.errors(data.fits(10, False)).mean()
            print(f"| {data.name} | {upright:.2f} | {np.mean(errors):.2f} | {np.mean(sides):.0%} |", flush=True)


def foreign_table(datasets, everything, counts):
    table("Model", *(f"{labels} label{'s' * (labels > 1)}" for labels in counts))
    rng = np.random.default_rng(0)
    for data in datasets:
        strangers = [other for other in everything if other is not data and not {data.name, other.name} <= FACES]
        shape = read_image(data.test[0].image).grey.shape
        images = [np.full(shape, 128, np.uint8), rng.integers(0, 256, shape, np.uint8)]
        images += [specimen.image for other in strangers for specimen in other.test[:4]]
        failed = [sum(not fits for fits in in_threads(data.locator(labels).locate_all, images)) for labels in counts]
        print(f"| {data.name} | {' | '.join(f'{count} of {len(images)}' for count in failed)} |", flush=True)


def plot(results, peers, path):
    import matplotlib.pyplot as plt

    names = list(dict.fromkeys(name for name, _ in results))
    figure, axes = plt.subplots(2, 3, figsize=(10, 6), layout="constrained")
    for name, axis in zip(names, axes.flat):
        counts = [labels for other, labels in results if other == name]
        for method, colour in (("dlib", "C1"), ("menpofit", "C2"), ("dinov2", "C4"), ("resnet18", "C3")):
            errors = [peers[name, labels].get(method, np.nan) for labels in counts]
            axis.plot(counts, errors, "o-", color=colour, label=method, linewidth=1, markersize=4)
        axis.plot(
            counts, [results[name, labels] for labels in counts], "o-", color="C0", label="fewmark", linewidth=2.5
        )
        axis.set(title=name, xscale="log", ylim=(0, None))
        axis.set_xticks(counts, counts)
        axis.minorticks_off()
    figure.supxlabel("Labelled images")
    figure.supylabel("Mean error, % of the object's diagonal")
    axes[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--labels", default="1,3,10,30")
    parser.add_argument("--only", default="main,turned,foreign")
    parser.add_argument("--plot")
    asked = parser.parse_args()
    counts, peers = [int(count) for count in asked.labels.split(",")], {}
    for row in csv.DictReader((asked.data / "baselines.csv").read_text().splitlines()):
        peers.setdefault((row["dataset"], int(row["labels"])), {})[row["method"]] = float(row["mean_error"])
    everything = [Dataset(asked.data / name) for name in DATASETS]
    datasets = [data for data in everything if data.name in asked.datasets]
    if "main" in asked.only:
        results = main_table(datasets, counts, peers)
        if asked.plot:
            plot(results, peers, asked.plot)
    if "turned" in asked.only:
        turned_table(datasets)
    if "foreign" in asked.only:
        foreign_table(datasets, everything, counts)


if __name__ == "__main__":
    main()
