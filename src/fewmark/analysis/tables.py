"""An analysis as tidy CSV files: a row for each observation, a column for each variable."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.analysis.distances import from_riemannian, procrustes_distances
from fewmark.analysis.result import Analysis
from fewmark.arrays import AnyPath, Array
from fewmark.formats.tables import write_table

MOST_PAIRED = 1000
"""The most specimens for which every pair's distance is written."""

Table = tuple[list[str], Iterable[Iterable[Any]]]


def write_tables(analysis: Analysis, folder: AnyPath, written: Callable[[Path], None] | None = None) -> list[Path]:
    """Write those of `TABLES` that apply into `folder`. `written` is told of each as it is done."""
    paths = []
    for name, build in TABLES.items():
        if table := build(analysis):
            paths.append(Path(folder) / name)
            write_table(paths[-1], *table)
            if written:
                written(paths[-1])
    return paths


def _identities(analysis: Analysis) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns that say which specimen a row is about."""
    if all(specimen.object == 1 for specimen in analysis.specimens):
        return ["specimen"], [(specimen.name,) for specimen in analysis.specimens]
    return ["specimen", "object"], [(specimen.name, specimen.object) for specimen in analysis.specimens]


def _by_specimen(analysis: Analysis, columns: dict[str, Any]) -> Table:
    header, identities = _identities(analysis)
    columns = columns if analysis.groups is None else {"group": analysis.groups} | columns
    return [*header, *columns], zip(*zip(*identities), *columns.values())


def _by_landmark(analysis: Analysis, shapes: Array, constants: dict[str, list[Any]]) -> Table:
    """`constants` are further columns, with one value for each specimen."""
    header, identities = _identities(analysis)
    names = analysis.scheme.names
    slid = np.isin(np.arange(len(names)), analysis.slid.sliders if analysis.slid else []).tolist()

    def rows() -> Iterator[tuple[Any, ...]]:
        for identity, shape, imputed, *rest in zip(identities, shapes, analysis.imputed, *constants.values()):
            for row in zip(names, *shape.T.tolist(), imputed.tolist(), slid):
                yield *identity, *row, *rest

    return [*header, "landmark", *_axes(analysis), "imputed", "slid", *constants], rows()


def _axes(analysis: Analysis) -> str:
    return "xyz"[: analysis.mean.shape[1]]


def _component_names(analysis: Analysis) -> list[str]:
    return [f"PC{number + 1}" for number in range(len(analysis.components.variances))]


def _coordinates(analysis: Analysis) -> Table:
    return _by_landmark(analysis, analysis.coordinates, {})


def _completed(analysis: Analysis) -> Table | None:
    if not (analysis.slid or analysis.imputed.any()):
        return None
    specimens = analysis.specimens
    constants: dict[str, list[Any]] = {
        "scale": [specimen.scale for specimen in specimens],
        "unit": [specimen.unit for specimen in specimens],
        "frame": [None if specimen.frame == "image" else specimen.frame for specimen in specimens],
    }
    return _by_landmark(analysis, analysis.points, {title: cells for title, cells in constants.items() if any(cells)})


def _mean(analysis: Analysis) -> Table:
    return ["landmark", *_axes(analysis)], zip(analysis.scheme.names, *analysis.mean.T)


def _sizes(analysis: Analysis) -> Table:
    sizes = analysis.sizes
    units = [None if np.isnan(size) else sizes.unit for size in sizes.values]
    return _by_specimen(analysis, {"centroid_size": sizes.values, "unit": units, "unscaled_size": sizes.unscaled})


def _kinds_of_distance(angles: Array) -> dict[str, Array]:
    return {
        "riemannian": angles,
        "partial": from_riemannian(angles, "partial"),
        "full": from_riemannian(angles, "full"),
    }


def _distances(analysis: Analysis) -> Table:
    return _by_specimen(analysis, _kinds_of_distance(analysis.distances))


def _pairs(analysis: Analysis) -> Table | None:
    if len(analysis.specimens) > MOST_PAIRED:
        return None
    header, identities = _identities(analysis)
    firsts, seconds = np.triu_indices(len(identities), 1)
    kinds = _kinds_of_distance(procrustes_distances(analysis.shapes)[firsts, seconds])
    rows = zip(firsts.tolist(), seconds.tolist(), *(values.tolist() for values in kinds.values()))
    titles = [f"{title}_{side}" for side in "ab" for title in header]
    return [*titles, *kinds], ((*identities[first], *identities[second], *rest) for first, second, *rest in rows)


def _scores(analysis: Analysis) -> Table:
    return _by_specimen(analysis, dict(zip(_component_names(analysis), analysis.components.scores.T)))


def _components(analysis: Analysis) -> Table:
    variances, percentages = analysis.components.variances, analysis.components.percentages
    columns = (_component_names(analysis), variances, np.sqrt(variances), percentages, np.cumsum(percentages))
    header = ["component", "variance", "sd", "percent", "cumulative_percent", "tangent"]
    return header, ((*row, analysis.tangent) for row in zip(*columns))


def _loadings(analysis: Analysis) -> Table:
    modes = zip(_component_names(analysis), analysis.components.modes)
    rows = ((title, *row) for title, mode in modes for row in zip(analysis.scheme.names, *mode.T.tolist()))
    return ["component", "landmark", *_axes(analysis)], rows


def _classes(analysis: Analysis) -> Table:
    classes = analysis.classes
    return _by_specimen(analysis, {"class": classes.labels, "probability": classes.probabilities.max(axis=1)})


def _suspects(analysis: Analysis) -> Table:
    header, identities = _identities(analysis)
    names = analysis.scheme.names
    rows = (
        (*identities[each.index], each.kind, "; ".join(names[at] for at in each.landmarks), analysis.describe(each))
        for each in analysis.suspects
    )
    return [*header, "kind", "landmarks", "message"], rows


TABLES: dict[str, Callable[[Analysis], Table | None]] = {
    "coordinates.csv": _coordinates,
    "completed.csv": _completed,
    "mean.csv": _mean,
    "sizes.csv": _sizes,
    "distances.csv": _distances,
    "pairs.csv": _pairs,
    "scores.csv": _scores,
    "components.csv": _components,
    "loadings.csv": _loadings,
    "classes.csv": _classes,
    "suspects.csv": _suspects,
}
