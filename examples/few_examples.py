"""1994, figures 7 and 8: search error with few examples. python examples/few_examples.py LANDMARKS IMAGES CURVES

The paper's protocol. Images are named PERSON_NUMBER. Ten people give four images each to train and four to test. The
profile finder learns from all 40, and each shape model from a random few. A search starts from the model's mean at 70%
of the true size and (-10, -10) pixels off, with every parameter held within 2.5 standard deviations.
"""

import sys
from itertools import groupby

import numpy as np
from drawing import BLUE, FIGURES, GREY, ORANGE, panels, save

import fewmark
from fewmark.geometry.pose import fit_pose
from fewmark.image.read import as_image

COUNTS = 1, 2, 4, 8, 16, 32
AMOUNTS = 0, 0.01, 0.1, 0.3, 1, 3, 10
DRAWS = 20
"""Each draw of examples searches four test images, so that every figure is a mean over all 40, twice."""


def split(specimens, rng):
    people = groupby(sorted(specimens, key=lambda one: one.name), key=lambda one: one.name.split("_")[0])
    chosen = [sorted(images, key=lambda _: rng.random())[:8] for _, images in people][:10]
    return [one for images in chosen for one in images[:4]], [one for images in chosen for one in images[4:]]


def search(locator, image, truth):
    mean = locator.shape_model.mean
    centre = truth.mean(axis=0)
    start = 0.7 * (fit_pose(mean, truth)(mean) - centre) + centre - 10
    return np.linalg.norm(locator.locate(image, start=start).guess - truth, axis=1).mean()


def error(count, mean_only=False, **options):
    """In pixels. The draws are the same for every model."""
    rng, errors = np.random.default_rng(count), []
    for some in np.array_split(np.tile(rng.permutation(len(tests)), 2), DRAWS):
        shapes = [training[number].points for number in rng.permutation(len(training))[:count]]
        shapes = [fewmark.align(shapes).pole] if mean_only else shapes
        model = fewmark.ShapeModel.fit(shapes, components=1, **options)
        errors += [search(finders.with_shape_model(model), *tests[number]) for number in some]
    return np.mean(errors)


def show(title, columns, rows):
    print(f"| {title} |", " | ".join(f"{column:g}" for column in columns), "|")
    for name, errors in rows.items():
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in errors), "|", flush=True)


training, held = split(fewmark.read(sys.argv[1], sys.argv[2], curves=sys.argv[3]), np.random.default_rng(0))
tests = [(as_image(one.image), one.points) for one in held]
finders = fewmark.train(training, finder="profile")
paper = {"elasticity": "springs", "per_example": True, "limit": "box", "modes": training[0].points.size}

by_amount = {f"m = {m}": [error(m, elastic_one=amount, **paper) for amount in AMOUNTS] for m in (1, 2, 4, 8, 16)}
show("m alpha", AMOUNTS, by_amount)
best = AMOUNTS[np.log(list(by_amount.values())).mean(axis=0).argmin()]
by_count = {
    "Statistical": [error(m, elastic=0, limit="box") for m in COUNTS],
    "Combined": [error(m, elastic_one=best, **paper) for m in COUNTS],
    "Elastic": [error(m, mean_only=True, elastic=best, **paper) for m in COUNTS],
    "fewmark's default": [error(m) for m in COUNTS],
}
show("Examples", COUNTS, by_count)

figure, (left, right) = panels(1, 2, size=4.2)
for shade, (name, errors) in zip(np.linspace(1, 0.25, len(by_amount)), by_amount.items()):
    left.plot(errors, "o-", color=BLUE, alpha=shade, label=name)
for colour, (name, errors) in zip((ORANGE, BLUE, GREY, "black"), by_count.items()):
    right.plot(errors, "o-", color=colour, label=name)
for axes, ticks, label, title in (
    (left, AMOUNTS, r"$m\alpha$", "7: the amount of elastic variation"),
    (right, COUNTS, "Examples, $m$", "8: the number of examples"),
):
    axes.set_xticks(range(len(ticks)), [f"{tick:g}" for tick in ticks])
    axes.set(xlabel=label, ylabel="Mean error, pixels", title=title, ylim=(0, None))
    axes.legend(frameon=False)
save(figure, FIGURES / "few-examples.png")
