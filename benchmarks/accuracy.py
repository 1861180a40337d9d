"""Accuracy and trust on the datasets of pictures, as the tables of docs/accuracy.md.

python benchmarks/accuracy.py DATA [DATASET...] [--labels 1,3,10,30] [--only TABLE,...] [--plot PNG]
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from datasets import FACES, GOOD, GROSS, STANDARD, VARIED, Dataset, error, row, table, turned
from threadpoolctl import threadpool_limits

from fewmark.workers import in_threads

PROTOTYPES = {"recipe", "trial"}
"""Our own early trials, which are no peers."""


def searched(data, labels, boxed=False, fast=False):
    """For each test image, all that is reported."""
    locator = data.locator(labels)

    def fits(specimen):
        if boxed:
            return [locator.locate(specimen.image, box=data.boxes[specimen.name][0], fast=fast)]
        return locator.locate_all(specimen.image, fast=fast)

    return list(in_threads(fits, data.test))


def errors_of(data, reported):
    return np.array([error(next(iter(fits), None), one.points) for fits, one in zip(reported, data.test)])


def error_table(datasets, counts, peers, boxed):
    """The standard sets are searched from boxes, and the varied ones with none."""
    extra = ("No box", "`--fast`") if boxed else ("`train` expected", "Further specimens")
    table("Dataset", "Labels", "Error", *extra, "Best peer", "Coverage", "`ok`", "Network")
    results, ratios, tally = {}, defaultdict(list), Counter()
    for data, labels in ((data, labels) for data in datasets for labels in counts if labels <= len(data.pool)):
        reported, locator, known = searched(data, labels, boxed), data.locator(labels), peers[data.name, labels]
        errors, passed = (
            errors_of(data, reported),
            np.array([bool(fits) and fits[0].status == "ok" for fits in reported]),
        )
        found = [(fits[0], one.points) for fits, one in zip(reported, data.test) if fits and not fits[0].failed]
        within = np.concatenate([np.linalg.norm(fit.points - truth, axis=1) / fit.radius for fit, truth in found])
        tally.update(fits=len(errors), ok=passed.sum(), gross=(passed & (errors > GROSS)).sum())
        tally.update(good=(errors < GOOD).sum(), good_ok=(passed & (errors < GOOD)).sum())
        results[data.name, labels] = errors.mean()
        best = min(known.keys() - PROTOTYPES, key=known.get, default=None)
        for name, value in (known | ({"best peer": known[best]} if best else {})).items():
            ratios[name].append(errors.mean() / value)
        if boxed:  # the network is slow, and the same with --fast
            others = [searched(data, labels, *how) for how in ((False,), (True, True))] if labels > 2 else []
            cells = [f"{errors_of(data, one).mean():.2f}" for one in others] or ["", ""]
        else:
            cells = f"{locator.expected_error:.2f}" if labels > 1 else "", sum(len(fits[1:]) for fits in reported)
        shares = (
            np.mean(within[~np.isnan(within)] <= 1),
            passed.mean(),
            np.mean([f.stage == "network" for f, _ in found]),
        )
        peer = f"{known[best]:.2f} {best}" if best else ""
        row(data.name, labels, f"**{errors.mean():.2f}**", *cells, peer, *(f"{share:.0%}" for share in shares))
    print("\nError as a share of", {name: round(float(np.exp(np.log(own).mean())), 3) for name, own in ratios.items()})
    print(
        "Of {fits} fits, {ok} are ok, and {gross} of those gross. Of {good} good ones, {good_ok} are ok.".format(
            **tally
        )
    )
    return results


def turned_table(datasets):
    table("Dataset", "Turned, half mirrored", "Side reported rightly", "Wrong side, yet `ok`")
    for data in datasets:
        angles, rows = np.random.default_rng(0).uniform(0, 360, len(data.test)), []
        for number, specimen in enumerate(data.test):
            pixels, truth = turned(specimen, angles[number], number % 2)
            fit = data.locator(10).locate(pixels)
            right = not fit.failed and fit.mirrored == number % 2
            rows.append((error(fit, truth), right, not right and fit.status == "ok"))
        mean, right, passed = np.mean(rows, axis=0)
        row(data.name, f"{mean:.2f}", f"{right:.0%}", f"{passed:.0%}")


def foreign_table(datasets, everything, counts):
    """One image of each other dataset."""
    table("Model", *(f"{labels} label{'s' * (labels > 1)}" for labels in counts))
    for data in datasets:
        images = [one.test[0].image for one in everything if one is not data and not {data.name, one.name} <= FACES]
        locators = [data.locator(labels) for labels in counts if labels <= len(data.pool)]
        failed = [sum(fit.failed for fit in in_threads(locator.locate, images)) for locator in locators]
        row(data.name, *(f"{count} of {len(images)}" for count in failed))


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
    parser.add_argument("datasets", nargs="*", default=STANDARD + VARIED)
    parser.add_argument("--labels", default="1,3,10,30")
    parser.add_argument("--only", default="standard,varied,turned,foreign")
    parser.add_argument("--plot")
    asked = parser.parse_args()
    counts, peers = [int(count) for count in asked.labels.split(",")], defaultdict(dict)
    for line in csv.DictReader((asked.data / "baselines.csv").read_text().splitlines()):
        peers[line["dataset"], int(line["labels"])][line["method"]] = float(line["mean_error"])
    everything = [Dataset(asked.data / name) for name in STANDARD + VARIED]
    standard, varied = (
        [one for one in everything if one.name in {*names} & {*asked.datasets}] for names in (STANDARD, VARIED)
    )
    few = [count for count in counts if count != 30]
    if "standard" in asked.only and standard:
        results = error_table(standard, counts, peers, boxed=True)
        if asked.plot:
            plot(results, peers, asked.plot)
    if "varied" in asked.only and varied:
        error_table(varied, few, peers, boxed=False)
    if "turned" in asked.only:
        turned_table([data for data in standard if data.name not in FACES])
    if "foreign" in asked.only:
        foreign_table(standard + varied, everything, few)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
