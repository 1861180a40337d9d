import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from populations import population

from fewmark import FewmarkError
from fewmark.analysis import analyse
from fewmark.report import plots
from fewmark.report.shapes_marks import CONTOUR_SHARES, density_contours


@pytest.mark.parametrize("dimensions", [2, 3])
def test_plots_show_the_analysis(dimensions):
    result = analyse(population(dimensions=dimensions), groups=[r"$\nothing$", "_a"] * 10)
    figure, projection = Figure(), "3d" if dimensions == 3 else None
    scores = plots.plot_scores(result, 1, 3, ax=figure.add_subplot(221))
    scree = plots.plot_scree(result, 4, ax=figure.add_subplot(222))
    cloud = plots.plot_aligned(result, ax=figure.add_subplot(223, projection=projection))
    mode = plots.plot_mode(result, 2, -3, ax=figure.add_subplot(224, projection=projection))
    np.testing.assert_allclose(scores.collections[1].get_offsets(), result.components.scores[1::2, [0, 2]])
    assert [text.get_text() for text in scores.get_legend().get_texts()] == [r"$\nothing$", "_a"]
    np.testing.assert_allclose([bar.get_height() for bar in scree.patches], result.components.percentages[:4])
    np.testing.assert_allclose(cloud.collections[0].get_offsets(), result.coordinates[..., :2].reshape(-1, 2))
    np.testing.assert_allclose(mode.lines[-1].get_xydata(), result.components.shape_at(1, -3)[:, :2])
    figure.savefig(io.BytesIO())


def test_a_component_that_does_not_exist_is_refused():
    with pytest.raises(FewmarkError, match="from 1 to 3"):
        plots.plot_mode(analyse(population(4)), 0)


def test_contours_enclose_their_share_of_the_scores():
    scores = np.random.default_rng(0).normal(size=(400, 2)) * [3, 1]
    depth = sum(Path(line).contains_points(scores).astype(int) for line in density_contours(scores))
    np.testing.assert_allclose([100 * np.mean(depth >= level) for level in (4, 3, 2, 1)], CONTOUR_SHARES, atol=2)
