"""1999, figures 2-8: a triangle that turns inside a square."""

import numpy as np
from drawing import BLUE, FIGURES, GREY, draw, loop, panels, save
from synthetic import triangle_in_square, triangle_radius, triangles

from fewmark import ShapeModel
from fewmark.density import KernelDensity

LINES = [loop(0, 16), loop(16, 12)]
rng = np.random.default_rng(0)
shapes, fresh = triangles(100, rng), triangles(1000, rng)

plain = ShapeModel.fit(shapes, elastic=0, components=1)
model = ShapeModel.fit(shapes, elastic=0, components=12, variance_share=0.98)
print("Shares of the first modes:", *(f"{share:.2%}" for share in plain.variances[:3] / plain.variances.sum()))
print("Components chosen by left-out shapes:", len(ShapeModel.fit(shapes).weights))
for name, candidate in ("One Gaussian", plain), ("12 components", model):
    share = np.mean([candidate.is_plausible(shape) for shape in fresh])
    print(f"{name}: {share:.1%} of fresh shapes are plausible; the mean: {candidate.is_plausible(candidate.mean)}")

noisy = triangle_in_square(0.3, radius=0.75) + 0.05 * rng.normal(size=(28, 2))
projected, nearest = model.shape(model.scores(noisy)), model.nearest_plausible(noisy)
print("Triangle over its true size:", [f"{triangle_radius(shape) / 0.5:.2f}" for shape in (projected, nearest)])

figure, (top, bottom) = panels(2, 4, size=2.6)
for number, shape in enumerate(shapes[:4]):
    draw(top[0], shape + 2.4 * np.array(divmod(number, 2)), LINES, dots=2)
scores = np.array([model.scores(shape) for shape in shapes])
ticks = np.linspace(-1, 1, 200) * 1.6 * np.abs(scores).max()
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1)
top[1].plot(*scores.T, ".", color=BLUE)
for axes, density in (top[2], KernelDensity.fit(scores)), (top[3], model.mixture):
    axes.contourf(ticks, ticks, np.exp(density.log_pdf(grid)), 12, cmap="Blues")
for axes in top[1:]:
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xticks=[], yticks=[], aspect=1, xlabel="$b_1$", ylabel="$b_2$")
for axes, shape in zip(bottom, (noisy, projected, nearest)):
    draw(axes, shape, LINES)
draw(bottom[3], model.mean, LINES, GREY)
titles = "2: examples", "3: their parameters", "4: adaptive kernel", "5: 12 Gaussians"
titles += "6: with noise", "7: projected", "8: nearest plausible", "The mean: not plausible"
for axes, title in zip([*top, *bottom], titles):
    axes.set_title(title, fontsize=11)
save(figure, FIGURES / "triangle.png")
