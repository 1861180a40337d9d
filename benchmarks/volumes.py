"""Accuracy, CPU time and memory of volumes, on one core.

python benchmarks/volumes.py [DATA]

DATA holds hippocampus/{images,masks,split.json}. Without it only the synthetic figures are printed.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

import fewmark
from fewmark.data.regions import rasterise
from fewmark.image.masks import read_mask

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/volumes"))
from hearts import heart
from phantoms import OTHER_GRIDS, Subject, among_clutter, dice, grid, save

REGISTERED = 10
"""Of the test volumes, since a registration is slow."""


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def dices(found, true):
    """Whole, anterior, posterior."""
    return [dice(found > 0, true > 0), *(dice(found == label, true == label) for label in (1, 2))]


def trained(folder, names):
    masks = [folder / "masks" / name for name in names]
    return fewmark.train(fewmark.correspond(masks, folder / "images", jobs=1).specimens, jobs=1)


def located(locator, folder, name, fast=False):
    fit, seconds = timed(locator.locate, folder / "images" / name, fast=fast)
    mask = read_mask(folder / "masks" / name)
    return *dices(rasterise(locator.scheme, fit.points, mask), mask.pixels), fit.status == "ok", seconds


def register(fixed, moving):
    """Affine, then a B-spline with an 8 mm grid."""
    affine = sitk.CenteredTransformInitializer(
        fixed, moving, sitk.AffineTransform(3), sitk.CenteredTransformInitializerFilter.GEOMETRY
    )
    method = registration(affine)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 1e-3, 50)
    method.SetOptimizerScalesFromPhysicalShift()
    method.Execute(fixed, moving)
    cells = [max(round(size * pitch / 8), 1) for size, pitch in zip(fixed.GetSize(), fixed.GetSpacing())]
    spline = sitk.BSplineTransformInitializer(fixed, cells)
    method = registration(spline)
    method.SetMovingInitialTransform(affine)
    method.SetOptimizerAsLBFGSB(numberOfIterations=50)
    method.Execute(fixed, moving)
    return sitk.CompositeTransform([affine, spline])


def registration(transform):
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.25, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([1, 0])
    method.SetInitialTransform(transform, inPlace=True)
    return method


def by_atlas(folder, atlas, name):
    fixed, moving = (sitk.Normalize(sitk.ReadImage(folder / "images" / one, sitk.sitkFloat32)) for one in (name, atlas))
    transform, seconds = timed(register, fixed, moving)
    labels = sitk.Resample(sitk.ReadImage(folder / "masks" / atlas), fixed, transform, sitk.sitkNearestNeighbor)
    return *dices(sitk.GetArrayFromImage(labels), read_mask(folder / "masks" / name).pixels), seconds


def hippocampus(folder):
    split = json.loads((folder / "split.json").read_text())
    pool, test = split["pool"], split["test"]
    trained(folder, pool[:2]).locate(folder / "images" / pool[2])  # loads the kernels
    print("masks  Dice  anterior  posterior  worst    ok  below 0.7 yet ok  train, s  locate, s  fast: Dice, s")
    results = {}
    for count in (1, 3, 10, 30):
        locator, training = timed(trained, folder, pool[:count])
        rows, fast = (np.array([located(locator, folder, name, fast) for name in test]) for fast in (False, True))
        whole, anterior, posterior, passed, seconds = rows.mean(axis=0)
        results[count] = training, rows[:REGISTERED].mean(axis=0)
        print(
            f"{count:5} {whole:.3f} {anterior:9.3f} {posterior:10.3f} {rows[:, 0].min():6.2f} {passed:5.0%} "
            f"{rows[rows[:, 0] < 0.7, 3].sum():17.0f} {training:9.1f} {seconds:10.3f} "
            f"{fast[:, 0].mean():8.3f} {fast[:, 4].mean():.3f}",
            flush=True,
        )
    rows = np.array([by_atlas(folder, pool[0], name) for name in test[:REGISTERED]])
    whole, anterior, posterior, seconds = rows.mean(axis=0)
    print(f"On the first {REGISTERED} volumes: Dice, anterior, posterior, seconds")
    print(f"  SimpleITK, one atlas {whole:.3f} {anterior:.3f} {posterior:.3f} {seconds:.1f}")
    for count, (training, (*overlaps, _, locating)) in results.items():
        ratios = f"in registrations, training {training / seconds:.2f} and locating {locating / seconds:.3f}"
        print(f"  {count:2} masks {' ' * 11}", *(f"{value:.3f}" for value in (*overlaps, locating)), ratios)


def label_dices(scheme, points, mask):
    found = rasterise(scheme, points, mask)
    return [dice(found == label, mask.pixels == label) for label in np.unique(mask.pixels)[1:]]


def many_labels(folder):
    split, start = json.loads((folder / "split.json").read_text()), time.process_time()
    group = fewmark.correspond([folder / "masks-all" / name for name in split["pool"]], folder / "images", jobs=1)
    locator = fewmark.train(group.specimens, jobs=1)
    print(f"Mouse brains: {len(group.mean):,} vertices, {time.process_time() - start:.0f} s to train")
    fits = {name: locator.locate(folder / "images" / name) for name in split["test"]}
    rows = [label_dices(group.scheme, fit.points, read_mask(folder / "masks-all" / name)) for name, fit in fits.items()]
    means = np.mean(rows, axis=0)
    print(f"  {len(means)} labels: median Dice {np.median(means):.3f}, worst {means.min():.2f}", flush=True)


def thick_slices():
    hearts = [heart(seed) for seed in range(20)]
    print("Hearts: Dice of the right ventricle, the muscle and the left ventricle, and statuses")
    for seen in (hearts[:1], hearts[1:2], hearts[2:3], hearts[:10]):
        images, masks = zip(*seen)
        group = fewmark.correspond(masks, jobs=1)
        locator = fewmark.train(images, [one.points for one in group.specimens], scheme=group.scheme, jobs=1)
        fits = [locator.locate(image) for image, _ in hearts[10:]]
        rows = [label_dices(group.scheme, fit.guess, mask) for fit, (_, mask) in zip(fits, hearts[10:])]
        print(f"  {len(seen):2} masks", np.mean(rows, axis=0).round(2), Counter(fit.status for fit in fits), flush=True)


def other_grids():
    subjects, usual = [Subject(seed) for seed in range(5)], grid()
    group = fewmark.correspond([one.mask(usual) for one in subjects], jobs=1)
    points = [one.points for one in group.specimens]
    locator = fewmark.train([one.image(usual) for one in subjects], points, scheme=group.scheme, jobs=1)
    print("Distance from the points found on the 1.5 mm grid, mm (mean, 99th percentile, largest; 5 subjects)")
    for name, axes in OTHER_GRIDS.items():
        found = [
            [locator.locate(Subject(seed).image(like)).points for seed in range(10, 15)] for like in (usual, grid(axes))
        ]
        gaps = np.linalg.norm(np.subtract(*found), axis=2)
        print(f"  {name:44}{gaps.mean():6.2f}{np.percentile(gaps, 99):6.2f}{gaps.max():6.2f}", flush=True)


def command(*words):
    """Prints the CPU time, and the most memory that any command has taken so far."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "fewmark", *map(str, words), "--jobs", "1"], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"  {words[0]:12}{seconds:6.1f} s {after.ru_maxrss / 2**20:5.2f} GB", flush=True)


def large(folder):
    print("A model of 5,000 vertices from 10 masks, and a search of 512 x 512 x 300 voxels")
    like, corner = grid(np.diag([0.8, 0.8, 1])), (180, 90, 330)
    for seed in range(10):
        save(Subject(seed).image(like), folder / "images" / f"{seed}.nii")
        save(Subject(seed).mask(like), folder / "masks" / f"{seed}.nii")
    labels, model, found = folder / "labels.csv", folder / "model.fewmark", folder / "found.csv"
    command("correspond", folder / "masks", "--images", folder / "images", "--points", 5000, "-o", labels)
    command("train", labels, "--images", folder / "images", "-o", model)
    save(among_clutter(Subject(20).image(like), (300, 512, 512), corner), folder / "large.nii")
    command("locate", model, folder / "large.nii", "--save-masks", folder / "found", "-o", found)
    true = np.zeros((300, 512, 512), bool)
    true[tuple(map(slice, corner, np.add(corner, like.pixels.shape)))] = Subject(20).mask(like).pixels
    print(f"  Dice {dice(read_mask(folder / 'found/large.nii').pixels > 0, true):.3f}")


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        large(Path(scratch))
        other_grids()
        thick_slices()
        for data in map(Path, sys.argv[1:2]):
            hippocampus(data / "hippocampus")
            many_labels(data / "mouse-brain-mr")
