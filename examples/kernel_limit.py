"""1999, section 3.3: does the mixture tend to the kernel estimate as components are added?"""

import numpy as np
from drawing import BLUE, FIGURES, ORANGE, panels, save
from synthetic import triangles

from fewmark import ShapeModel
from fewmark.density import KernelDensity, Mixture

shapes = triangles(100, np.random.default_rng(0))
model = ShapeModel.fit(shapes, elastic=0, components=1, modes=2)
scores = np.array([model.scores(shape) for shape in shapes])
kernel = KernelDensity.fit(scores)
draws = kernel.sample(20_000, seed=1)
heights = kernel.log_pdf(draws)

counts = [1, 2, 4, 8, 12, 25, 50, 99]
figure, axes = panels(1, 1, size=4)
for smoothing, colour in ("paper", ORANGE), ("draws", BLUE):
    errors = [np.mean(heights - Mixture.fit(scores, count, smoothing=smoothing).log_pdf(draws)) for count in counts]
    print(smoothing, {count: round(float(error), 3) for count, error in zip(counts, errors)})
    axes.loglog(counts, errors, "o-", color=colour, label=f'smoothing="{smoothing}"')
axes.set(xlabel="components", ylabel="divergence from the kernel estimate (nats)")
axes.legend()
save(figure, FIGURES / "kernel-limit.png")
