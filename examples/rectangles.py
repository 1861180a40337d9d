"""1999, figure 1: only the tangent space keeps a change of aspect ratio linear."""

import numpy as np
from drawing import BLUE, FIGURES, GREY, draw, loop, panels, save
from synthetic import rectangle

import fewmark

aspects = np.geomspace(1 / 4, 4, 15)
shapes = np.array([rectangle(aspect, per_side=1) for aspect in aspects])

figure, row = panels(1, 3, size=3)
for axes, method in zip(row, ("unit", "free", "tangent")):
    aligned = fewmark.align(shapes, method).shapes
    for shape in aligned:
        draw(axes, shape, [loop(0, 4)], GREY, dots=0)
    axes.plot(*aligned.reshape(-1, 2).T, "o", color=BLUE, markersize=4)
    axes.set_title(method)
    model = fewmark.ShapeModel.fit(shapes, alignment=method, elastic=0, components=1)
    print(f"{method}: the first mode holds {model.variances[0] / model.variances.sum():.2%} of the variance")
save(figure, FIGURES / "rectangles.png")
