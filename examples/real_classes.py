"""How many components do real shapes take, and do unseen shapes gain? python examples/real_classes.py LANDMARKS..."""

import sys

import numpy as np
from scipy.stats import norm

import fewmark


def left_out_gain(shapes, row):
    """In nats: the shape's log density under the automatic model of all the others, less that under one Gaussian."""
    model = fewmark.ShapeModel.fit(np.delete(shapes, row, axis=0))
    if model.mixture is None:
        return 0.0
    lead = model.mixture.means.shape[1]
    scores = model.scores(shapes[row])[:lead]
    return model.mixture.log_pdf(scores) - norm.logpdf(scores, scale=np.sqrt(model.variances[:lead])).sum()


def measure(path):
    shapes = np.array([specimen.points for specimen in fewmark.read(path)])
    gains = [left_out_gain(shapes, row) for row in range(len(shapes))]
    return len(fewmark.ShapeModel.fit(shapes).weights), np.mean(gains)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        components, gain = measure(path)
        print(f"{path}: {components} components, {gain:+.2f} nats a shape")
