"""Accuracy and speed of the shape analysis. Run: python benchmarks/shapes.py DATA

DATA holds landmarks/<name>.csv, each with R's values in <name>.expected.json. Times are CPU seconds.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ktch.landmark import GeneralizedProcrustesAnalysis
from scipy.spatial import procrustes
from sklearn.decomposition import PCA

import fewmark
from fewmark import analysis
from fewmark.data.scheme import Curve
from fewmark.geometry.warp import warp
from fewmark.report.shapes import write_report
from fewmark.report.shapes_figures import write_figures


def timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return result, time.process_time() - start


def gaps_from_r(shapes, expected):
    result, gpa = analysis.analyse(shapes), expected["full_gpa"]
    percentages = {
        "partial_tangent": result.components.percentages,
        "full_gpa": analysis.analyse(shapes, tangent="full").components.percentages,
    }
    pairs = analysis.procrustes_distances(shapes)
    gaps = [
        result.sizes.values - expected["centroid_size"]["values"],
        np.subtract(*procrustes(gpa["mean_unit_size"], result.mean)[:2]),
        [
            *(result.distances - gpa["riemannian_distance_to_mean"]),
            *(pairs[pair["i"] - 1, pair["j"] - 1] - pair["riemannian"] for pair in expected["pairs"]["values"]),
        ],
        [a - b for key, ours in percentages.items() for a, b in zip(ours, expected[key]["pc_percent"])],
    ]
    return [np.abs(gap).max() for gap in gaps]


def imputation_errors(truth, seed):
    """Of conditioning and of a thin-plate spline from the mean, in % of centroid size, with 10% of points removed."""
    missing = np.random.default_rng(seed).random(truth.shape[:2]) < 0.1
    missing[(~missing).sum(axis=1) < 4] = False
    holed = np.where(missing[..., None], np.nan, truth)
    mean, sizes = fewmark.align(holed).pole, fewmark.align(truth).sizes[:, None]
    splined = np.array([warp(mean, mean[~gone], shape[~gone]) for shape, gone in zip(holed, missing)])
    guesses = (analysis.impute(holed), splined)
    return [100 * (np.linalg.norm(guess - truth, axis=2) / sizes)[missing].mean() for guess in guesses]


def slips_found(shapes, count, rng):
    """In a random subset: is there any alarm, is a random swap named, is a mirror image named?"""
    clean = rng.permutation(shapes)[:count]
    pair = tuple(sorted(rng.choice(shapes.shape[1], 2, replace=False)))
    swapped, flipped = clean.copy(), clean.copy()
    swapped[0, pair], flipped[0, :, 0] = clean[0, pair[::-1]], -clean[0, :, 0]
    return [
        bool(analysis.find_suspects(clean)),
        analysis.Suspect(0, "swapped", pair) in analysis.find_suspects(swapped),
        np.flatnonzero(analysis.mirrored(flipped)).tolist() == [0],
    ]


def accuracy(folder):
    names = sorted(path.name.removesuffix(".expected.json") for path in folder.glob("*.expected.json"))
    sets = {name: np.array(fewmark.read(folder / f"{name}.csv")) for name in names}
    gaps = [gaps_from_r(sets[name], json.loads((folder / f"{name}.expected.json").read_text())) for name in names]
    print("Worst gap from R: size {:.0e}, mean {:.0e}, distance {:.0e}, percent {:.0e}".format(*np.max(gaps, axis=0)))
    for name, shapes in sets.items():
        ours, splined = np.mean([imputation_errors(shapes, seed) for seed in range(5)], axis=0)
        print(f"Imputing {name}: {ours:.2f}%, spline {splined:.2f}%, ratio {ours / splined:.2f}")
    rng = np.random.default_rng(0)
    for count in (4, 10):
        rates = np.mean([slips_found(shapes, count, rng) for shapes in sets.values() for _ in range(30)], axis=0)
        print("Among {}: alarms in untouched sets {:.1%}, swaps named {:.1%}, mirrors {:.1%}".format(count, *rates))
    curves = analysis.read_sliders(folder / "hummingbirds-sliders.csv", fewmark.Scheme.numbered(25))
    for criterion in ("bending", "procrustes"):
        slid = analysis.slide(sets["hummingbirds"], curves, criterion)
        print(f"Sliding hummingbirds by {criterion}: {slid.before:.3g} to {slid.after:.3g}")


def outlines(count, points=60):
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, points, endpoint=False)
    radii = 1 + rng.normal(0, 0.1 / np.arange(2, 8), (count, 6)) @ np.cos(np.outer(np.arange(2, 8), angles))
    return np.stack([2 * radii * np.cos(angles), radii * np.sin(angles)], -1) + rng.normal(0, 0.005, (count, points, 2))


def peer(shapes):
    return PCA().fit_transform(GeneralizedProcrustesAnalysis().fit_transform(shapes.reshape(len(shapes), -1)))


def speed(count):
    shapes = outlines(count)
    ours = timed(lambda: analysis.principal_components(analysis.procrustes_coordinates(shapes).shapes))[1]
    result, whole = timed(analysis.analyse, shapes)
    holed = np.where(np.random.default_rng(0).random((count, 60, 1)) < 0.1, np.nan, shapes)
    with tempfile.TemporaryDirectory() as folder:
        times = {
            "analyse": whole,
            "impute": timed(analysis.impute, holed)[1],
            "slide": timed(analysis.slide, shapes, [Curve(tuple(range(60)), closed=True)])[1],
            "tables": timed(analysis.write_tables, result, folder)[1],
            "figures": timed(write_figures, result, folder)[1],
            "report": timed(write_report, result, Path(folder) / "report.html")[1],
        }
    print(f"{count:,} x 60: " + ", ".join(f"{step} {seconds:.2f} s" for step, seconds in times.items()))
    print(f"  alignment and components {ours:.3f} s, {timed(peer, shapes)[1] / ours:.0f} times faster than ktch")


def by_least_squares(data, formula, permutations):
    """The sums of squares of each term alone, with one call of lstsq for each permutation and term."""
    rng, design = np.random.default_rng(0), np.ones((len(data), 1))
    for term in formula.terms:
        residuals = data - design @ np.linalg.lstsq(design, data)[0]
        design = np.hstack([design, formula.columns(term)])
        for _ in range(permutations):
            np.linalg.lstsq(design, residuals[rng.permutation(len(data))])


def tests(folder):
    rng = np.random.default_rng(0)
    result = analysis.analyse(fewmark.read(folder / "plethodon.csv"))
    groupings = (rng.permutation(list("ab" * 20)).tolist() for _ in range(10_000))
    formulas = (analysis.Formula.parse("g", {"g": groups}, result.sizes.values) for groups in groupings)
    hits = np.array([analysis.procrustes_anova(result.coordinates, one)["g"].p < 0.05 for one in formulas])
    low, middle, high = np.percentile(hits.reshape(-1, 500).mean(axis=1), [0, 50, 100])
    print(f"Of 10,000 random groupings of plethodon, {hits.mean():.1%} reach p < 0.05")
    print(f"  in batches of 500: {low:.1%} to {high:.1%}, with a median of {middle:.1%}")
    aligned = analysis.procrustes_coordinates(outlines(1000, 68))
    columns = {title: rng.choice(list("ab"), 1000).tolist() for title in ("species", "site")}
    formula, data = analysis.Formula.parse("size + species * site", columns, aligned.sizes), aligned.shapes
    ours = timed(analysis.procrustes_anova, data, formula)[1]
    theirs = timed(by_least_squares, data.reshape(1000, -1), formula, 999)[1]
    print(f"999 permutations of 1,000 x 68, four terms: {ours:.2f} s, {theirs / ours:.0f} times faster than lstsq")


def measures(count):
    scheme = fewmark.Scheme.numbered(60)
    specimens = [fewmark.Specimen(str(row), shape, scheme) for row, shape in enumerate(outlines(count))]
    ten = [*(f"distance d{k}={k},{k + 30}" for k in range(1, 8)), "angle a=1,9,20", "curve c=1..30", "area s=1..60"]
    print(f"Ten measures of {count:,} specimens: {timed(fewmark.measure, specimens, ten)[1]:.2f} s")


if __name__ == "__main__":
    accuracy(Path(sys.argv[1]) / "landmarks")
    for size in (100, 1000, 10_000):
        speed(size)
    tests(Path(sys.argv[1]) / "landmarks")
    measures(10_000)
