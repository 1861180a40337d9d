"""1999, figures 9-13: searching noisy, cluttered images for a shape that comes in two classes."""

from typing import NamedTuple

import numpy as np
from drawing import BLUE, FIGURES, GREY, ORANGE, draw, loop, panels, save
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from synthetic import stem

import fewmark
from fewmark.data.scheme import Curve, Scheme
from fewmark.geometry.pose import diagonal, rotation

SCHEME = Scheme(Scheme.numbered(32).names, (Curve(tuple(range(32)), closed=True),))
SIDE, RADIUS, NOISE = 160, 40, 1.2
OUTLINE, COLOURS = [loop(0, 32)], ("#d1342f", "#19a7ce")


class Scene(NamedTuple):
    pixels: np.ndarray
    points: np.ndarray
    lobed: bool
    box: np.ndarray


def scene(rng, noise):
    """The object has a contrast of 1. The pixel noise, and 40 blobs that lie over it, have a deviation of `noise`."""
    shape, lobed = stem(rng)
    turn = rotation(rng.uniform(-0.15, 0.15), 2, (0, 1))
    points = RADIUS * rng.uniform(0.9, 1.1) * shape @ turn + SIDE / 2 + rng.uniform(-8, 8, 2)
    fine = Image.new("F", (4 * SIDE, 4 * SIDE))
    ImageDraw.Draw(fine).polygon((4 * points + 2).ravel().tolist(), fill=1)
    pixels, (y, x) = np.array(fine.reduce(4)), np.ogrid[:SIDE, :SIDE]
    for (across, down), radius in zip(rng.uniform(0, SIDE, (40, 2)), rng.uniform(4, 16, 40)):
        pixels += noise * rng.normal() * ((x - across) ** 2 + (y - down) ** 2 < radius**2)
    pixels = gaussian_filter(pixels, 1) + noise * rng.normal(size=pixels.shape)
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2 + rng.uniform(-0.08, 0.08, 2) * (high - low)
    return Scene(pixels, points, lobed, middle + np.outer([-0.5, 0.5], high - low) * rng.uniform(0.9, 1.1))


def scenes(examples, tests, noise=NOISE):
    rng = np.random.default_rng(0)
    return [[scene(rng, noise) for _ in range(count)] for count in (examples, tests)]


def locators(examples, finder):
    """Trained on the same images, under one Gaussian and under the mixture that is chosen by default."""
    pixels, shapes = [one.pixels for one in examples], [one.points for one in examples]
    return {
        name: fewmark.train(pixels, shapes, scheme=SCHEME, finder=finder, components=components, pretrained=False)
        for name, components in (("one Gaussian", 1), ("mixture", None))
    }


def places(shapes, examples):
    """Along the line from the mean of the plain examples, at 0, to that of the lobed ones, at 1."""
    aligned = fewmark.align([one.points for one in examples] + list(shapes)).shapes
    known, found = np.split(aligned.reshape(len(aligned), -1), [len(examples)])
    plain, lobed = (known[[one.lobed == kind for one in examples]].mean(axis=0) for kind in (False, True))
    return (found - plain) @ (lobed - plain) / np.sum((lobed - plain) ** 2)


class Outcome(NamedTuple):
    shapes: np.ndarray
    places: np.ndarray
    right: float
    """The share of searches that end in the true class's quarter of the line, or beyond it."""
    between: float
    """In the middle half."""
    wrong: float
    error: float
    """In % of the diagonal."""


def search(locator, tests, examples):
    """Every search counts, even one that the locator itself calls failed."""
    shapes = np.array([locator.locate(one.pixels, box=one.box).guess for one in tests])
    errors = [np.linalg.norm(found - one.points, axis=1) / diagonal(one.points) for found, one in zip(shapes, tests)]
    along = places(shapes, examples)
    towards_truth = (along - 0.5) * [1 if one.lobed else -1 for one in tests]
    wrong, between, right = np.bincount(np.digitize(towards_truth, [-0.25, 0.25]), minlength=3) / len(tests)
    return Outcome(shapes, along, right, between, wrong, 100 * np.mean(errors))


def draw_model(row, examples, model):
    """Figures 9-12."""
    for one, shape in zip(examples, fewmark.align([one.points for one in examples[:20]]).shapes):
        draw(row[0], shape * [1, -1], OUTLINE, ORANGE if one.lobed else BLUE, dots=0)
    for place in np.ndindex(5, 3):
        scores = (np.array(place) - [2, 1]) * [0.5, 1.5] * np.sqrt(model.variances[:2])
        colour = BLUE if model.mixture.log_pdf(scores[None])[0] > model.mixture.threshold() else GREY
        draw(row[1], model.shape(scores) * [1, -1] + 0.48 * np.array(place), OUTLINE, colour, dots=0)
    scores = np.array([model.scores(one.points)[:2] for one in examples])
    row[2].scatter(*scores.T, s=10, c=[ORANGE if one.lobed else BLUE for one in examples])
    ticks = np.linspace(-1, 1, 200) * 1.4 * np.abs(scores).max()
    row[3].contourf(ticks, ticks, np.exp(model.mixture.log_pdf(np.stack(np.meshgrid(ticks, ticks), -1))), cmap="Blues")
    for axes in row[2:]:
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xticks=[], yticks=[], xlabel="$b_1$", ylabel="$b_2$")


def draw_searches(row, tests, outcomes):
    """Figure 13, on the first image where one Gaussian ends between the classes, and where all the searches end."""
    number = np.argmax(np.abs(outcomes["one Gaussian"].places - 0.5) < 0.25)
    shown = [(tests[number].points, "white"), *((one.shapes[number], c) for one, c in zip(outcomes.values(), COLOURS))]
    for axes, (shape, colour) in zip(row, shown):
        axes.imshow(tests[number].pixels, cmap="gray", vmin=-2, vmax=3)
        axes.plot(*shape[OUTLINE[0]].T, color=colour, linewidth=2)
        axes.set_axis_off()
    for (name, outcome), colour in zip(outcomes.items(), COLOURS):
        row[3].hist(outcome.places, np.linspace(-0.5, 1.5, 25), color=colour, alpha=0.6, label=name)
    row[3].set_xticks([0, 1], ["plain", "lobed"])
    row[3].margins(y=0.4)
    row[3].legend(frameon=False, fontsize=9)


def main():
    print("| Noise | Finder | Shape model | Right class | Between | Wrong class | Error |")
    for noise, finder in (0.5, "patch"), (NOISE, "edge"), (NOISE, "profile"), (NOISE, "patch"):
        examples, tests = scenes(60, 200, noise)
        trained = locators(examples, finder)
        outcomes = {name: search(locator, tests, examples) for name, locator in trained.items()}
        for name, one in outcomes.items():
            label = f"{name} of {len(trained[name].shape_model.weights)}" if name == "mixture" else name
            shares = f"{one.right:.1%} | {one.between:.1%} | {one.wrong:.1%}"
            print(f"| {noise:g} | {finder} | {label} | {shares} | {one.error:.2f} |", flush=True)
    figure, (top, bottom) = panels(2, 4, size=2.6)
    draw_model(top, examples, fewmark.ShapeModel.fit([one.points for one in examples], components=2, mixture_modes=2))
    draw_searches(bottom, tests, outcomes)
    titles = "9: examples", "10: $b_1$ and $b_2$; grey is unlikely", "11: their parameters", "12: two Gaussians"
    titles += "13: the truth", "Found by one Gaussian", "Found by the mixture", "Where 200 searches end"
    for axes, title in zip([*top, *bottom], titles):
        axes.set_title(title, fontsize=11)
    save(figure, FIGURES / "two-classes.png")


if __name__ == "__main__":
    main()
