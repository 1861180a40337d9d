"""Which elastic term recovers unseen shapes best from noisy points? python examples/elasticity.py LANDMARKS...

Each file's first shapes are the examples and its last ten are the test. Every test point gets noise of a known
size, about 1% of the shape's diagonal. The error is what conditioning leaves of it, in % of that diagonal.
"""

import sys

import numpy as np

import fewmark
from fewmark.geometry.pose import diagonal

COUNTS = 1, 3, 10, 30
MODELS = {
    "no elastic term": {"elastic": 0},
    "springs": {"elasticity": "springs"},
    "smooth, alpha_1 = 0.03": {"elastic_one": 0.03},
    "smooth (the default)": {},
}


def error(model, shapes):
    rng, errors = np.random.default_rng(0), []
    for shape in shapes:
        spreads = diagonal(shape) * rng.lognormal(np.log(0.01), 0.8, (len(shape), 1))
        seen = shape + spreads * rng.normal(size=shape.shape)
        found = model.condition(seen, np.eye(shape.shape[1]) / spreads[..., None] ** 2).points
        errors.append(100 * np.linalg.norm(found - shape, axis=1).mean() / diagonal(shape))
    return np.mean(errors)


sets = [np.array([specimen.points for specimen in fewmark.read(path)]) for path in sys.argv[1:]]
print(f"{'examples':24}", *(f"{count:5}" for count in COUNTS))
for name, options in MODELS.items():
    errors = [[error(fewmark.ShapeModel.fit(s[:count], **options), s[-10:]) for count in COUNTS] for s in sets]
    print(f"{name:24}", *(f"{value:5.2f}" for value in np.exp(np.log(errors).mean(axis=0))))
