"""1994, figures 4-6: the vibrations of a neutral and of a smiling face, and the model of both.

python examples/faces.py                                     a drawn face
python examples/faces.py LANDMARKS NEUTRAL SMILING OUT.png   two images of a label file, by name
"""

import sys
from pathlib import Path

import numpy as np
from drawing import FIGURES, cosine, draw_modes, panels, save
from synthetic import face

import fewmark

if len(sys.argv) > 1:
    labels, *names, output = sys.argv[1:]
    curves_file = next(Path(labels).parent.glob("curves.json"), None)
    specimens = {specimen.name: specimen for specimen in fewmark.read(labels, curves=curves_file)}
    neutral, smiling = (specimens[name].points for name in names)
    curves = specimens[names[0]].scheme.curves
    lines = [curve.path for curve in curves]
    lines = lines or [[point] for point in range(len(neutral))]
else:
    (neutral, lines), (smiling, _), output = face(0), face(1), FIGURES / "faces.png"
smile = np.diff(fewmark.align([neutral, smiling]).shapes, axis=0)

figure, rows = panels(3, 3, size=2.5)
for row, name, shapes in zip(rows, ("Neutral", "Smiling", "Both"), ([neutral], [smiling], [neutral, smiling])):
    model = fewmark.ShapeModel.fit(shapes, elasticity="springs", per_example=True)
    draw_modes(row, model, lines, name, reach=0.06, dots=1)
    print(f"{name}: cosines of modes 1-3 with the smile", *(f"{cosine(m, smile):.3f}" for m in model.modes[:3]))
for axes in rows.flat:
    axes.invert_yaxis()
save(figure, output)
