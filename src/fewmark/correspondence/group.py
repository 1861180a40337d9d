"""A group of masks, contours or meshes in; specimens that share one scheme out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fewmark.arrays import AnyPath, Array
from fewmark.correspondence import quality
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.correspondence.remeshing import needed_vertices
from fewmark.correspondence.sources import BrokenMesh, Loader, Source, from_files, from_objects
from fewmark.correspondence.template import Placement, Runner, register
from fewmark.data.matching import listed
from fewmark.data.regions import rasterise
from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.image.segments import Names
from fewmark.workers import Progress

MAX_POINTS = {2: 2_000, 3: 50_000}
_FEWEST_POINTS = {2: 8, 3: 50}
_POOR_DICE, _POOR_LABEL_DICE = 0.9, 0.7
_POOR_PERCENT = 1.0


@dataclass(frozen=True, eq=False)
class Correspondence:
    """Landmarks that mean the same place on every specimen."""

    specimens: list[Specimen]
    """In their own coordinates. One that is `mirrored` has the same landmarks with the other handedness."""
    mean: Array
    """(n, d) the template, centred, with an RMS radius of about 1."""
    fidelities: list[quality.Fidelity]
    notes: list[str]
    """What was repaired, and which specimens deserve a look."""
    unread: int = 0
    """How many meshes were left out because they are broken. The notes begin with them."""

    @property
    def scheme(self) -> Scheme:
        return self.specimens[0].scheme

    @cached_property
    def quality(self) -> quality.ModelQuality | None:
        """Compactness, generalisation and specificity; None with fewer than three complete specimens."""
        flip = np.where(np.arange(self.mean.shape[1]), 1, -1)
        shapes = np.array([one.points * flip if one.mirrored else one.points for one in self.specimens])
        return quality.model_quality(shapes[np.isfinite(shapes).all(axis=(1, 2))], np.random.default_rng(0))


def correspond(
    inputs: AnyPath | Iterable[Any],
    images: AnyPath | None = None,
    *,
    points: int | None = None,
    mirror: bool = True,
    merge: bool = False,
    closed: bool | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Correspondence:
    """Place the same landmarks on masks, contours or meshes of any pose and size.

    inputs: files and folders; or masks as arrays or Images, (n, 2) contours, or meshes as (vertices, faces).
    images: the folder of the images that the files belong to, by relative path without the ending.
    points: about how many landmarks; by default 64 to 256 in 2-D, and in 3-D 1,200 or what the labels need.
    mirror: whether a specimen may be a mirror image of the rest.
    merge: treat all labels as one.
    closed: whether contours are closed; by default, whether their ends meet.
    """
    given: list[Any] = [inputs] if isinstance(inputs, str | PathLike) else list(inputs)
    if not given:
        raise FewmarkError("There is nothing to correspond. Give at least one mask, contour or mesh.")
    are_files = all(isinstance(one, str | PathLike) for one in given)
    loaders = from_files(given, images, merge, closed) if are_files else from_objects(given, merge, closed)
    each = Runner(jobs, progress)
    with threadpool_limits(1):  # the cores go to the specimens; each one's matrices are small
        sources, unread = _readable(each("Reading", _attempted, loaders))
        _check_alike(sources)
        boundaries = [source.boundary for source in sources]
        mean, placements = register(boundaries, _point_count(points, boundaries), mirror, each)
        scheme, pairs = _scheme(mean, sources[0].names), list(zip(sources, placements))
        fidelities = each("Checking", lambda pair: _fidelity(*pair, mean, scheme), pairs)
    any_mirrored = any(placement.mirrored for placement in placements)
    specimens = [_specimen(source, placement, scheme, any_mirrored) for source, placement in pairs]
    return Correspondence(
        specimens, mean.points, fidelities, [*unread, *_notes(sources, specimens, fidelities)], len(unread)
    )


def specimens_from_masks(
    masks_dir: AnyPath | Iterable[AnyPath],
    images_dir: AnyPath | None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> tuple[list[Specimen], list[str]]:
    """Specimens to train on, each with its image (a mesh is its own), and notes. The options are `correspond`'s."""
    result = correspond(masks_dir, images_dir, jobs=jobs, progress=progress, **options)
    if result.specimens[0].image is None:
        raise FewmarkError(f"{result.specimens[0].origin}: has no image. Give the images' folder with --images.")
    return result.specimens, result.notes


def _attempted(load: Loader) -> Source | BrokenMesh:
    try:
        return load()
    except BrokenMesh as error:
        return error


def _readable(loaded: Sequence[Source | BrokenMesh]) -> tuple[list[Source], list[str]]:
    errors = [one for one in loaded if isinstance(one, BrokenMesh)]
    if len(errors) == len(loaded):
        raise errors[0]
    return [one for one in loaded if isinstance(one, Source)], [f"{error} It was left out." for error in errors]


def _check_alike(sources: Sequence[Source]) -> None:
    fullest = max(sources, key=lambda source: len(source.boundary.labels))
    for source in sources:
        ours, theirs = source.boundary, fullest.boundary
        if ours.dimensions != theirs.dimensions:
            raise FewmarkError(
                f"{source.where}: is {ours.dimensions}-D, but {fullest.where} is {theirs.dimensions}-D. "
                "Use them separately."
            )
        if not ours.labels <= theirs.labels:
            raise FewmarkError(
                f"{source.where}: has the labels {_labels(source)}, but {fullest.where} has "
                f"{_labels(fullest)}. Number or name the parts alike, or treat them as one with `correspond --merge`."
            )


def _labels(source: Source) -> list[int | str]:
    return [source.names.get(label, label) for label in sorted(source.boundary.labels)]


def _point_count(asked: int | None, boundaries: Sequence[Boundary]) -> int:
    d = boundaries[0].dimensions
    if asked is None and d == 3:
        return min(needed_vertices(max(boundaries, key=lambda one: len(one.labels))), MAX_POINTS[3])
    if asked is None:
        intricacy = np.median([one.extent * one.standardising().scale for one in boundaries]) / (2 * np.pi)
        return int(np.clip(16 * round(5 * intricacy), 64, 256))
    if not _FEWEST_POINTS[d] <= asked <= MAX_POINTS[d]:
        raise FewmarkError(f"In {d}-D, ask for {_FEWEST_POINTS[d]} to {MAX_POINTS[d]:,} points, not {asked:,}.")
    return asked


def _scheme(mean: Boundary, names: Names) -> Scheme:
    points = Scheme.numbered(len(mean.points)).names
    parts = [(part, part.label * part.closed, names.get(part.label, "")) for part in mean.parts]
    if mean.dimensions == 2:
        return Scheme(
            points, tuple(Curve(tuple(p.vertices.tolist()), p.closed, label, name) for p, label, name in parts)
        )
    return Scheme(points, (), tuple(Surface(np.ascontiguousarray(p.faces), label, name) for p, label, name in parts))


def _specimen(source: Source, placement: Placement, scheme: Scheme, any_mirrored: bool) -> Specimen:
    mirrored = placement.mirrored if any_mirrored else None
    bare = replace(source.specimen, sources=None, radius=None, statuses=None, reasons=None)
    return replace(bare, points=placement.points, scheme=scheme, mirrored=mirrored)


def _fidelity(source: Source, placement: Placement, mean: Boundary, scheme: Scheme) -> quality.Fidelity:
    points, mask = placement.points, source.mask() if source.mask else None
    parts = [Part(part.label, part.faces[np.isfinite(points[part.faces]).all(axis=(1, 2))]) for part in mean.parts]
    found = Boundary(points, tuple(part for part in parts if len(part.faces)))
    if not found.parts:
        raise FewmarkError(f"{source.where}: has no curve of the kind that the others have. Correct or remove it.")
    is_fragment = any(0 < len(part.faces) < len(whole.faces) for part, whole in zip(parts, mean.parts))
    masks = None if mask is None or is_fragment else (rasterise(scheme, points, mask), mask.pixels)
    return quality.fidelity(found, source.boundary, masks)


def _is_closed(source: Source) -> bool:
    return all(part.closed for part in source.boundary.parts)


def _notes(
    sources: Sequence[Source], specimens: Sequence[Specimen], fidelities: Sequence[quality.Fidelity]
) -> Iterator[str]:
    usually_closed = 2 * sum(map(_is_closed, sources)) >= len(sources)
    for source, specimen, fit in zip(sources, specimens, fidelities):
        yield from (f"{note}." for note in source.notes)
        if missing := np.isnan(specimen.points[:, 0]).sum():
            yield f"{source.where}: lacks a part that others have, so {missing:,} of its landmarks are missing."
        if extra := max(0, len(source.boundary.parts) - len(specimen.scheme.curves + specimen.scheme.surfaces)):
            yield f"{source.where}: pieces or holes that most others lack were left out: {extra}."
        if (closed := _is_closed(source)) != usually_closed:
            yield f"{source.where}: is {'closed' if closed else 'open'}, unlike most others. Is it whole?"
        if fit.percent > _POOR_PERCENT or (fit.dice is not None and fit.dice < _POOR_DICE):
            overlap = "" if fit.dice is None else f", Dice {fit.dice:.2f}"
            yield f"{source.where}: is poorly reproduced (residual {fit.percent:.1f}%{overlap}). Is it like the rest?"
        poor = [source.names.get(k, str(k)) for k, dice in fit.label_dices.items() if dice < _POOR_LABEL_DICE]
        if poor and len(fit.label_dices) > 1:
            yield f"{source.where}: these labels are poorly reproduced: {listed(poor)}. More points may help."
        if fit.folds:
            yield f"{source.where}: flipped triangles or crossings remain: {fit.folds}. More points may help."
    if mirrored := [specimen.name for specimen in specimens if specimen.mirrored]:
        yield f"Mirror images of the rest, and marked `mirrored`: {listed(mirrored)}."
