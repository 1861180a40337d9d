"""Fidelity, accuracy and CPU time of `correspond`, on one core.

python benchmarks/correspondence.py [DATA]

DATA holds hippocampus/masks, silhouettes and teeth. Without it only the synthetic figures are printed.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fewmark.correspondence import correspond
from fewmark.data.regions import rasterise
from fewmark.image.grid import Image
from fewmark.image.masks import read_mask

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/correspondence"))
from known_shapes import error, lobed, mask_of, masks_and_maps, oval

FAMILIES = {
    "lobed, any pose": (lobed, {}),
    "lobed, any pose, bent twice as much": (lobed, {"bend": 0.12, "stretch": 0.25}),
    "ellipse, stretched": (oval, {"turn": False, "bend": 0, "stretch": 0.2}),
    "ellipse, bent": (oval, {"turn": False}),
}


def known_correspondence() -> None:
    print("Mean distance from the true point, % of the diagonal (8 masks; the mean and worst of 3 groups)")
    for name, (base, variation) in FAMILIES.items():
        for d in (2, 3):
            groups = [masks_and_maps(base, d, 8, seed, **variation) for seed in (11, 12, 13)]
            errors = [error(correspond(masks, jobs=1).specimens, maps) for masks, maps in groups]
            print(f"  {d}-D {name:38}{np.mean(errors):6.2f}{max(errors):6.2f}", flush=True)


def other_grids() -> None:
    grids = {
        "1 mm": np.eye(3),
        "0.7 x 0.7 x 2 mm": np.diag([0.7, 0.7, 2]),
        "1 x 1.5 x 0.8 mm, axes swapped": np.array([[0, 0, -0.8], [1, 0, 0], [0, 1.5, 0]]),
        "1 mm, oblique": Rotation.from_rotvec([0.4, -0.3, 0.5]).as_matrix(),
    }
    masks = []
    for axes in grids.values():
        size, affine = np.ceil(72 / np.linalg.norm(axes, axis=0)).astype(int), np.eye(4)
        affine[:3] = np.column_stack([axes, -axes @ (size - 1) / 2])
        masks.append(mask_of(lambda x: lobed(x / 28), Image(np.zeros(size[::-1]), affine)))
    first, *others = correspond(masks, jobs=1).specimens
    print("Distance from the points of the 1 mm grid, mm (mean, 99th percentile, largest)")
    for name, other in zip(list(grids)[1:], others):
        gaps = np.linalg.norm(other.points - first.points, axis=1)
        print(f"  {name:42}{gaps.mean():6.2f}{np.percentile(gaps, 99):6.2f}{gaps.max():6.2f}")


def real(folder: Path) -> None:
    start = time.process_time()
    result = correspond(folder, jobs=1)
    seconds, fits = (time.process_time() - start) / len(result.specimens), result.fidelities
    print(
        f"{folder}: {len(fits)} specimens, {len(result.mean)} points, {seconds:.2f} s each, "
        f"residual {np.median([fit.percent for fit in fits]):.2f}%, folds {sum(fit.folds for fit in fits)}, "
        f"mirrored {sum(bool(one.mirrored) for one in result.specimens)}"
    )
    if fits[0].dice is None:
        return
    scores = {"all": [fit.dice for fit in fits]}
    for specimen in result.specimens if len(result.scheme.surfaces) > 1 else []:
        mask = read_mask(folder / specimen.name)
        found = rasterise(result.scheme, specimen.points, mask)
        for surface in result.scheme.surfaces:
            ours, theirs = found == surface.label, mask.pixels == surface.label
            scores.setdefault(f"label {surface.label}", []).append(
                2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
            )
    for name, values in scores.items():
        print(f"  Dice, {name}: median {np.median(values):.3f}, worst {min(values):.3f}", flush=True)


if __name__ == "__main__":
    for data in map(Path, sys.argv[1:2]):
        for group in (data / "hippocampus/masks", *sorted((data / "silhouettes").iterdir()), data / "teeth"):
            real(group)
    other_grids()
    known_correspondence()
