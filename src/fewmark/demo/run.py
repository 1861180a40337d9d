"""The whole job on synthetic leaves: draw them, train on five, locate the others and compare with the truth."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.demo.folder import Folder
from fewmark.demo.leaves import SCHEME, draw_leaf, save_photograph
from fewmark.demo.picture import write_picture
from fewmark.evaluation import Evaluation
from fewmark.evaluation.learning import Stage
from fewmark.evaluation.trials import Trial
from fewmark.formats import write
from fewmark.locator import train
from fewmark.workers import Progress, in_threads

LABELLED, UNSEEN, SIDE = 5, 50, 384
IMAGES = tuple(f"images/leaf{number:02}.jpg" for number in range(1, LABELLED + UNSEEN + 1))
RESULTS = ("five.csv", "truth.csv", "leaves.fewmark", "found.csv", "results.jpg", "report.html")


def run_demo(folder: Folder, progress: Progress) -> tuple[list[Specimen], Evaluation]:
    """What was found in the unseen leaves, and how far that is from the truth. Writes every file but the report."""
    folder.check((*IMAGES, *RESULTS))
    leaves = list(_draw(folder, progress))
    labelled, unseen = leaves[:LABELLED], leaves[LABELLED:]
    folder.save("five.csv", partial(write, labelled))
    folder.save("truth.csv", partial(write, leaves))
    locator = train(labelled, pretrained=False, progress=progress)  # so that nothing is ever downloaded
    folder.save("leaves.fewmark", locator.save)
    found = []
    for specimen in in_threads(lambda leaf: locator.locate(leaf.image).to_specimen(leaf.name, leaf.image), unseen):
        found.append(specimen)
        progress("Locating", len(found), len(unseen))
    folder.save("found.csv", partial(write, found))
    trials = tuple(Trial(truth, None if fit.failed else fit) for truth, fit in zip(unseen, found))
    result = Evaluation((Stage(LABELLED, trials),))
    ranks = np.linspace(0, UNSEEN - 1, 5).round().astype(int)
    rows = {
        "Trained on these five": labelled,
        f"Found in {UNSEEN} new images: five of them, from the best fit to the worst": [
            found[index] for index in np.argsort(result.relative_errors.mean(axis=1))[ranks]
        ],
    }
    folder.save("results.jpg", partial(write_picture, rows))
    return found, result


def _draw(folder: Folder, progress: Progress) -> Iterator[Specimen]:
    rng, scheme = np.random.default_rng(0), Scheme(SCHEME.names)
    for done, name in enumerate(IMAGES, 1):
        pixels, points = draw_leaf(rng, size=SIDE, colour=True)
        path = folder.save(name, partial(save_photograph, pixels))
        progress("Drawing leaves", done, len(IMAGES))
        yield Specimen(path.name, points, scheme, path)
