"""Reading label files of any format into specimens that share one scheme."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewmark.arrays import AnyPath
from fewmark.data.matching import as_paths, find_files, listed
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.curves import read_curves, read_sidecars
from fewmark.formats.frames import in_image_frame
from fewmark.formats.images import Entry, with_images_beside, with_images_from
from fewmark.formats.landmarks import share_scheme
from fewmark.formats.readers import ENDINGS, SPARSE, UNORDERED, read_file, without_label_ending
from fewmark.formats.text import LabelFile, NoLandmarks


def read(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    *,
    curves: AnyPath | None = None,
    dimensions: int | None = None,
    pts_origin: int = 1,
    y_up: bool = False,
) -> list[Specimen]:
    """The specimens in label files, or in folders of them, all with one scheme.

    images: the folder that holds their images, each of which must be there. Without it, images that lie beside
        a label file are found.
    curves: a curves.json; by default `<stem>.curves.json` beside a label file, if there is one.
    dimensions: 2 or 3, for NTS and MorphoJ files that do not say.
    pts_origin: the coordinate of the first pixel in .pts files: 1 as iBUG and menpo have it, or 0.
    y_up: whether y is counted from the image's bottom, in 2-D files that would otherwise be read with y down.
    """
    given = as_paths(paths)
    if not given or dimensions not in (None, 2, 3) or pts_origin not in (0, 1):
        raise FewmarkError("Give at least one label file, dimensions of 2 or 3, and a .pts origin of 0 or 1.")
    files = [LabelFile(path, without_label_ending(name), dimensions, pts_origin) for name, path in label_files(given)]
    entries, kinds = _read_all(files, given)
    specimens = with_images_beside(entries) if images is None else with_images_from(images, entries)
    specimens = share_scheme(specimens, absent_is_missing=kinds <= SPARSE, unordered=kinds <= UNORDERED)
    if y_up:
        if specimens[0].points.shape[1] != 2:
            raise FewmarkError(f"{specimens[0].origin}: is 3-D, and --y-up is for pictures. Leave the option out.")
        specimens = [replace(one, frame="y-up") if one.frame == "image" else one for one in specimens]
    specimens = _kept_apart(_in_one_frame(specimens))
    own = specimens[0].scheme
    if (scheme := read_curves(curves, own) if curves else read_sidecars(given, own)) is not own:
        specimens = [replace(specimen, scheme=scheme) for specimen in specimens]
    return specimens


def label_files(paths: AnyPath | Iterable[AnyPath]) -> list[tuple[str, Path]]:
    """(name, path) of the files that `read` opens."""
    given = as_paths(paths)
    found = find_files(given, ENDINGS)
    named, present = set(given), {path for _, path in found}

    def is_spare(path: Path) -> bool:
        # ShapeWorks writes each shape twice, and only the local one lies on its image.
        local = path.with_name(path.name.replace("_world.particles", "_local.particles"))
        return path.name.endswith("curves.json") or (local != path and local in present)

    return [(name, path) for name, path in found if path in named or not is_spare(path)]


def _read_all(files: list[LabelFile], given: list[Path]) -> tuple[list[Entry], set[str]]:
    """Every specimen with its file, and the formats met. In a folder, files of something else are passed over."""
    entries: list[Entry] = []
    named, passed_over = set(given), []
    examples: dict[Path | None, dict[str, Path]] = defaultdict(dict)
    for file in files:
        try:
            kind, specimens = read_file(replace(file))  # a copy, so that its parsed content is freed
        except NoLandmarks:
            if file.path in named:
                raise
            passed_over.append(file.path.name)
            continue
        folder = None if file.path in named else next(path for path in given if file.path.is_relative_to(path))
        examples[folder].setdefault(kind, file.path)
        entries += [(file, specimen) for specimen in specimens]
    for folder, kinds in examples.items():
        if folder is not None and len(kinds) > 1:
            raise FewmarkError(
                f"{folder}: holds labels in several formats ({listed(map(str, kinds.values()))}), which may be the "
                "same specimens twice. Name the files that you mean."
            )
    if not any(specimen.failed or not np.isnan(specimen.points).all() for _, specimen in entries):
        where = entries[0][1].origin if entries else listed(map(str, given))
        raise NoLandmarks(
            f"{where}: holds no landmark coordinates. Give label files, or place some points with `fewmark label`."
        )
    if passed_over:
        logging.getLogger(__name__).warning(f"Passed over files without landmarks: {listed(passed_over)}.")
    return entries, {kind for kinds in examples.values() for kind in kinds}


def _in_one_frame(specimens: list[Specimen]) -> list[Specimen]:
    """Convert all frames or none, since converting some would mirror them against the rest."""
    if any(specimen.frame != "image" and specimen.image is None for specimen in specimens):
        return specimens
    return [in_image_frame(specimen) for specimen in specimens]


def _kept_apart(specimens: list[Specimen]) -> list[Specimen]:
    """A specimen whose name and object number are taken gets the next free number."""
    taken: set[tuple[str, int]] = set()
    highest: dict[str, int] = {}
    apart = []
    for specimen in specimens:
        if (specimen.name, specimen.object) in taken:
            specimen = replace(specimen, object=highest[specimen.name] + 1)
        taken.add((specimen.name, specimen.object))
        highest[specimen.name] = max(specimen.object, highest.get(specimen.name, 0))
        apart.append(specimen)
    return apart
