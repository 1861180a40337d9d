"""An analysis as tidy CSV files: a row for each observation, a column for each variable."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.analysis.anova import Row
from fewmark.analysis.distances import from_riemannian, procrustes_distances
from fewmark.analysis.result import Analysis
from fewmark.arrays import AnyPath, Array
from fewmark.formats.tables import write_table

MOST_PAIRED = 1000
"""The most specimens, or groups, for which every pair's distance is written."""

Table = tuple[list[str], Iterable[Iterable[Any]]]
Tables = dict[str, Callable[[Analysis], Table | None]]
"""Each file's name, with what makes its table where it applies."""


def write_tables(analysis: Analysis, folder: AnyPath) -> list[Path]:
    """Write those of `TABLES` that apply into `folder`."""
    return write_each(TABLES, analysis, Path(folder))


def write_each(tables: Tables, analysis: Analysis, folder: Path) -> list[Path]:
    paths = []
    for name, build in tables.items():
        if table := build(analysis):
            paths.append(folder / name)
            write_table(paths[-1], *table)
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


def with_covariates(analysis: Analysis, columns: dict[str, Any]) -> Table:
    """A row for each specimen, with its other columns last."""
    taken = {*_identities(analysis)[0], *columns, *["group"] * (analysis.groups is not None)}
    given = dict(pair for pair in analysis.covariates.items() if pair != ("group", analysis.groups))
    return _by_specimen(analysis, columns | {title + "_given" * (title in taken): given[title] for title in given})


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
        "mirrored": [specimen.mirrored for specimen in specimens],
        "scale": [specimen.scale for specimen in specimens],
        "scale_y": [specimen.scale_y for specimen in specimens],
        "unit": [specimen.unit for specimen in specimens],
        "frame": [None if specimen.frame == "image" else specimen.frame for specimen in specimens],
    }
    return _by_landmark(analysis, analysis.points, {title: cells for title, cells in constants.items() if any(cells)})


def _mean(analysis: Analysis) -> Table:
    return ["landmark", *_axes(analysis)], zip(analysis.scheme.names, *analysis.mean.T)


def _sizes(analysis: Analysis) -> Table:
    sizes = analysis.sizes
    units = [None if np.isnan(size) else sizes.unit for size in sizes.values]
    return with_covariates(analysis, {"centroid_size": sizes.values, "unit": units, "unscaled_size": sizes.unscaled})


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
    return with_covariates(analysis, dict(zip(_component_names(analysis), analysis.components.scores.T)))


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


def _anova(analysis: Analysis) -> Table | None:
    return (list(Row._fields), analysis.anova.rows) if analysis.anova else None


def _group_means(analysis: Analysis) -> Table | None:
    if not (means := analysis.group_means):
        return None
    groups = zip(means.labels, means.counts.tolist(), means.shapes)
    rows = ((*group, *row) for *group, shape in groups for row in zip(analysis.scheme.names, *shape.T.tolist()))
    return ["group", "n", "landmark", *_axes(analysis)], rows


def _group_distances(analysis: Analysis) -> Table | None:
    if not (means := analysis.group_means) or not 1 < len(means.labels) <= MOST_PAIRED:
        return None
    pairs, distances = zip(*np.triu_indices(len(means.labels), 1)), means.distances
    return ["group_a", "group_b", "distance"], ((means.labels[a], means.labels[b], distances[a, b]) for a, b in pairs)


def _allometry(analysis: Analysis) -> Table | None:
    found = analysis.allometry
    return _by_specimen(analysis, {"log_size": found.log_sizes, "regression_score": found.scores}) if found else None


def _part(name: str, analysis: Analysis) -> Table | None:
    return _by_landmark(analysis, getattr(analysis.symmetry, name), {}) if analysis.symmetry else None


def _asymmetry(analysis: Analysis) -> Table | None:
    if not (symmetry := analysis.symmetry):
        return None
    total = np.linalg.norm(symmetry.asymmetric, axis=(1, 2))
    return _by_specimen(analysis, {"total": total, "fluctuating": symmetry.fluctuating})


TABLES: Tables = {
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
    "anova.csv": _anova,
    "group_means.csv": _group_means,
    "group_distances.csv": _group_distances,
    "allometry.csv": _allometry,
    "symmetric.csv": partial(_part, "symmetric"),
    "asymmetric.csv": partial(_part, "asymmetric"),
    "asymmetry.csv": _asymmetry,
}
