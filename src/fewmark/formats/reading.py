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
from fewmark.formats.frames import in_pixels, on_images
from fewmark.formats.imagej import TIFF_ENDINGS
from fewmark.formats.images import Batch, with_images_beside, with_images_from
from fewmark.formats.landmarks import share_scheme
from fewmark.formats.placeholders import without_placeholders
from fewmark.formats.readers import BY_NAME, ENDINGS, FORMATS_READ, Reader, read_file, without_label_ending
from fewmark.formats.repeats import without_repeats
from fewmark.formats.text import LabelFile, NoLandmarks

Content = tuple[Reader, LabelFile, list[Specimen]]


def read(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    *,
    curves: AnyPath | None = None,
    dimensions: int | None = None,
    pts_origin: int = 1,
    y_up: bool = False,
    absent: list[str] | None = None,
) -> list[Specimen]:
    """The specimens in label files, or in folders of them, all with one scheme.

    images: the folder that holds their images, each of which must be there. Without it, images that lie beside
        a label file are found.
    curves: a curves.json; by default `<stem>.curves.json` beside a label file, if there is one.
    dimensions: 2 or 3, for NTS and MorphoJ files that do not say.
    pts_origin: the coordinate of the first pixel in .pts files: 1 as iBUG and menpo have it, or 0.
    y_up: whether y is counted from the image's bottom, in 2-D files that would otherwise be read with y down.
    absent: a list that takes the names of specimens whose image is not in `images`. They are left out, not refused.
    """
    given = as_paths(paths)
    if not given or dimensions not in (None, 2, 3) or pts_origin not in (0, 1):
        raise FewmarkError("Give at least one label file, dimensions of 2 or 3, and a .pts origin of 0 or 1.")
    contents = _combined(_read_all(given, dimensions, pts_origin))
    batches: list[Batch] = [(file, found) for _, file, found in contents]
    paired = with_images_beside(batches) if images is None else with_images_from(images, batches, absent)
    if not (specimens := [one for found in paired for one in found]):
        return []
    readers = {reader for reader, _, _ in contents}
    specimens = share_scheme(specimens, all(one.sparse for one in readers), all(one.unordered for one in readers))
    specimens = without_placeholders(_with_y_up(specimens) if y_up else specimens)
    if images is not None:
        specimens = in_pixels(specimens)
    specimens = on_images(
        specimens, [reader.ignores_exif for (reader, _, _), own in zip(contents, paired) for _ in own]
    )
    specimens = without_repeats(specimens)
    own = specimens[0].scheme
    if (scheme := read_curves(curves, own) if curves else read_sidecars(given, own)) is not own:
        specimens = [replace(specimen, scheme=scheme) for specimen in specimens]
    return specimens


def label_files(paths: AnyPath | Iterable[AnyPath]) -> list[tuple[str, Path]]:
    """(name, path) of the files that `read` opens, apart from a folder's TIFFs, which are more likely mere images."""
    given = as_paths(paths)
    found = find_files(given, tuple(ending for ending in ENDINGS if ending not in TIFF_ENDINGS))
    named, present = set(given), {path for _, path in found}

    def is_spare(path: Path) -> bool:
        # ShapeWorks writes each shape twice, and only the local one lies on its image.
        local = path.with_name(path.name.replace("_world.particles", "_local.particles"))
        is_lock = path.name.startswith("~$")  # Excel's, while the file is open
        return is_lock or path.name.endswith("curves.json") or (local != path and local in present)

    return [(name, path) for name, path in found if path in named or not is_spare(path)]


def _read_all(given: list[Path], dimensions: int | None, pts_origin: int) -> list[Content]:
    """What each file holds. In a folder, files of something else are passed over."""
    named, passed_over = set(given), []
    by_source: dict[Path, list[Content]] = {path: [] for path in given}

    def add(name: str, path: Path) -> None:
        file = LabelFile(path, without_label_ending(name), dimensions, pts_origin)
        try:
            kind, specimens = read_file(replace(file))  # a copy, so that its content is freed
        except NoLandmarks:
            if path in named:
                raise
            passed_over.append(path.name)
            return
        source = path if path in named else next(folder for folder in given if path.is_relative_to(folder))
        by_source[source].append((BY_NAME[kind], file, specimens))

    for name, path in label_files(given):
        add(name, path)
    for name, path in find_files([one for one in given if one.is_dir() and not by_source[one]], TIFF_ENDINGS):
        if path not in named:
            add(name, path)
    contents = []
    for source, found in by_source.items():
        if not all(reader.weak for reader, _, _ in found):
            passed_over += [file.path.name for reader, file, _ in found if reader.weak]
            found = [content for content in found if not content[0].weak]
        if len(examples := {reader.name: str(file.path) for reader, file, _ in reversed(found)}) > 1:
            raise FewmarkError(
                f"{source}: holds labels in several formats ({listed(sorted(examples.values()))}), which may be the "
                "same specimens twice. Name the files that you mean."
            )
        contents += [content for content in found if content[2]]
    if not contents:
        raise NoLandmarks(f"{listed(map(str, given))}: holds no landmark coordinates. {FORMATS_READ}")
    if not any(one.failed or not np.isnan(one.points).all() for _, _, found in contents for one in found):
        raise NoLandmarks(
            f"{contents[0][2][0].origin}: holds no landmark coordinates. Place some points with `fewmark label`."
        )
    if passed_over:
        logging.getLogger(__name__).warning(f"Passed over files without landmarks: {listed(passed_over)}.")
    return contents


def _combined(contents: list[Content]) -> list[Content]:
    """After each format's `combine`. A specimen stays with the file that its origin names."""
    for reader in {reader for reader, _, _ in contents}:
        if reader.combine:
            own = [(file, one) for kind, file, found in contents if kind is reader for one in found]
            files = {one.origin: file for file, one in own}
            combined = defaultdict(list)
            for specimen in reader.combine([one for _, one in own]):
                combined[files[specimen.origin]].append(specimen)
            contents = [(kind, file, combined[file] if kind is reader else found) for kind, file, found in contents]
    return [content for content in contents if content[2]]


def _with_y_up(specimens: list[Specimen]) -> list[Specimen]:
    if specimens[0].points.shape[1] != 2 or specimens[0].frame == "fraction":
        raise FewmarkError(f"{specimens[0].origin}: is not in the pixels of a picture. Leave out --y-up.")
    return [replace(one, frame="y-up") for one in specimens]
