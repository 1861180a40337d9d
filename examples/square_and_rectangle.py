"""1994, figures 1-3: the vibrations of a square and of a rectangle, and the model of both."""

import numpy as np
from drawing import FIGURES, cosine, draw_modes, loop, panels, save
from synthetic import rectangle

import fewmark

square, oblong = rectangle(1), rectangle(0.5)
change = np.diff(fewmark.align([square, oblong]).shapes, axis=0)

figure, rows = panels(3, 4)
for row, name, shapes in zip(rows, ("Square", "Rectangle", "Both"), ([square], [oblong], [square, oblong])):
    model = fewmark.ShapeModel.fit(shapes, elasticity="springs", per_example=True)
    draw_modes(row, model, [loop(0, 16)], name)
    print(
        f"{name}: cosines of modes 1-4 with the change of aspect",
        *(f"{cosine(m, change):.3f}" for m in model.modes[:4]),
    )
save(figure, FIGURES / "square-and-rectangle.png")
