"""The 1999 paper's brain-stem experiment (section 5), on coronal slices of the hippocampus.

python examples/hippocampus_slices.py FOLDER

FOLDER has images/, masks/ (1 for the head, 2 for the body) and a split.json that lists the "pool" and "test" volumes.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from drawing import BLUE, GREY, ORANGE, panels, save
from PIL import Image as Picture

import fewmark
from fewmark.correspondence.quality import dice
from fewmark.data.regions import rasterise
from fewmark.geometry.pose import fit_pose
from fewmark.image.masks import read_mask
from fewmark.image.read import read_image

PEOPLE, LEAST_AREA = 10, 40
MODELS = {
    "One Gaussian": {"components": 1},
    "Two Gaussians in b1 and b2": {"components": 2, "mixture_modes": 2},
    "The default": {},
}


def write_slices(folder, names, into):
    """Every second coronal slice that shows enough. Gives each file's person, and whether it is of the head."""
    slices = {}
    for name in names:
        volumes = {"images": read_image(folder / "images" / name), "masks": read_mask(folder / "masks" / name)}
        labels = volumes["masks"].pixels
        for y in np.flatnonzero((labels > 0).sum(axis=(0, 2)) >= LEAST_AREA)[::2]:
            file = f"{name.split('.')[0]}_{y:02}.tif"
            slices[file] = name, (labels[:, y] == 1).sum() > (labels[:, y] == 2).sum()
            for kind, pixels in (("images", volumes["images"].pixels), ("masks", labels > 0)):
                (into / kind).mkdir(parents=True, exist_ok=True)
                Picture.fromarray(pixels[::-1, y].astype(np.float32)).save(into / kind / file)
    return slices


def draw(model, shapes, heads):
    """Figures 11 and 12 on the left, and figure 10 on the right."""
    figure, (scatter, table) = panels(1, 2, 4.6)
    spread, scores = np.sqrt(model.variances[:2]), np.array([model.scores(shape)[:2] for shape in shapes])
    places = np.stack(np.meshgrid(*[np.linspace(-3.2, 3.2, 120)] * 2), axis=-1)
    density = np.exp(model.mixture.log_pdf(places.reshape(-1, 2) * spread)).reshape(120, 120)
    scatter.contour(*places.transpose(2, 0, 1), density, 8, colors=GREY, linewidths=0.9)
    for chosen, colour, marker, label in ((heads, ORANGE, "^", "head"), (~heads, BLUE, "o", "body and tail")):
        scatter.plot(*(scores[chosen] / spread).T, marker, color=colour, markersize=3.5, label=label)
    scatter.legend(loc="lower left")
    upright = np.mean([fit_pose(model.mean, shape, scaling=False).matrix for shape in shapes], axis=0).T * [1, -1]
    for place in np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2):
        outline = place + 0.75 * model.shape(place * spread) @ upright / np.ptp(model.mean @ upright)
        likelihood = np.exp(model.mixture.log_pdf([place * spread]))[0] / density.max()
        table.fill(*outline.T, facecolor=(BLUE, min(likelihood, 1) ** 0.5), edgecolor="black", linewidth=0.7)
    for axes, title in ((scatter, "Slices, and a mixture of two Gaussians"), (table, "Shapes; darker is likelier")):
        axes.set(xlabel="b1, standard deviations", ylabel="b2", title=title, aspect="equal")
    save(figure, "hippocampus-slices.png")


def search(locator, folder, slices):
    """For each slice: the Dice from a box that is up to a tenth off, and with no box; and whether that passed."""
    rng, rows = np.random.default_rng(0), []
    for file in slices:
        mask = read_mask(folder / "masks" / file)
        inside = np.argwhere(mask.pixels)[:, ::-1]
        box = np.array([inside.min(axis=0) - 0.5, inside.max(axis=0) + 0.5])
        box += rng.uniform(-0.1, 0.1, (2, 2)) * (box[1] - box[0])
        fits = [locator.locate(folder / "images" / file, box=start) for start in (box, None)]
        overlaps = [dice(rasterise(locator.scheme, fit.points, mask) > 0, mask.pixels > 0) for fit in fits]
        rows.append([*overlaps, fits[1].status == "ok"])
    return np.array(rows).T


def main(folder, scratch):
    split = json.loads((folder / "split.json").read_text())
    seen = write_slices(folder, split["pool"][:PEOPLE], scratch / "seen")
    unseen = write_slices(folder, split["test"][:PEOPLE], scratch / "unseen")
    group = fewmark.correspond(scratch / "seen/masks", scratch / "seen/images", mirror=False)
    specimens = [replace(one, subject=seen[one.name][0]) for one in group.specimens]
    shapes, heads = np.array([one.points for one in specimens]), np.array([seen[one.name][1] for one in specimens])
    model = fewmark.ShapeModel.fit(shapes, components=2, mixture_modes=2, elastic=0)
    agreement = np.mean([model.class_probabilities(shape).argmax() for shape in shapes] == heads)
    print(f"{len(seen)} slices, {heads.sum()} of the head; {len(unseen)} unseen")
    print(f"Shares of the variance: {np.round(model.variances[:3] / model.variances.sum(), 2)}")
    first = np.array([model.scores(shape)[0] for shape in shapes]) / np.sqrt(model.variances[0])
    print(f"Mean b1 in standard deviations: head {first[heads].mean():.2f}, the rest {first[~heads].mean():.2f}")
    print(f"The two components tell head from body in {max(agreement, 1 - agreement):.0%} of slices")
    draw(model, shapes, heads)
    print("| Model | Components | Dice from a box | Head | Body and tail | No box | Below 0.7 | `ok` | Both |")
    of_head = np.array([head for _, head in unseen.values()])
    for name, options in MODELS.items():
        locator = fewmark.train(specimens, pretrained=False, **options)
        boxed, free, passed = search(locator, scratch / "unseen", unseen)
        means = [f"{part.mean():.3f}" for part in (boxed, boxed[of_head], boxed[~of_head], free)]
        counts = [np.count_nonzero(chosen) for chosen in (free < 0.7, passed, passed[free < 0.7])]
        cells = name, len(locator.shape_model.weights), *means, *counts
        print("".join(f"| {cell} " for cell in cells) + "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
