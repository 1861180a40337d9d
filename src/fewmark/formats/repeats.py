"""Specimens of one name: the same one listed twice, or several objects in one image."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewmark.data.checks import describe
from fewmark.data.matching import is_image_name, listed, may_be_same_file, path_parts, stem
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.wording import counted

_SAME_PLACE = 0.1
"""Labels that are this close on average, as a share of the shape's radius, mark one object."""


def without_repeats(specimens: list[Specimen]) -> list[Specimen]:
    """Copies are left out, and rival labels of one object are refused. Other namesakes become further objects."""
    stems = [stem(one.name) for one in specimens]
    if len(set(stems)) == len(stems):
        return specimens
    counts = Counter(stems)
    groups = _namesakes([one for short, one in zip(stems, specimens) if counts[short] > 1])
    copies = {copy: first for group in groups for copy, first in _copies(group)}
    all_repeat = min(counts.values()) > 1 and len(counts) > 1
    rest = ([one for one in group if one not in copies and not _is_serial(one)] for group in groups)
    copies |= _overruled([group for group in rest if len(group) > 1 and not _are_replicates(group, all_repeat)])
    if copies:
        told = (f"{copy.name} ({copy.origin}, as in {first.origin})" for copy, first in copies.items())
        logging.getLogger(__name__).warning(f"Left out {counted(len(copies), 'repeated specimen')}: {listed(told)}.")
    return _kept_apart([one for one in specimens if one not in copies])


def _namesakes(specimens: list[Specimen]) -> list[list[Specimen]]:
    """Groups of one object number, whose paths end in the same shortest one. A person's labels come first in each."""
    paths = [path_parts(one.name)[-1 if _is_serial(one) else -2 * _is_from_elsewhere(one) :] for one in specimens]
    known = set(paths)
    groups = defaultdict(list)
    for specimen, path in zip(specimens, paths):
        tails = (path[start:] for start in reversed(range(len(path))))
        groups[next(filter(known.__contains__, tails), path), specimen.object].append(specimen)
    return [sorted(group, key=_is_predicted) for group in groups.values() if len(group) > 1]


def _copies(group: list[Specimen]) -> Iterator[tuple[Specimen, Specimen]]:
    """Each specimen that has the very points of an earlier one, with that one."""
    firsts: dict[bytes, Specimen] = {}
    for specimen in group:
        first = firsts.setdefault((specimen.points.round(6) + 0.0).tobytes(), specimen)
        if first is not specimen and np.ptp(np.nan_to_num(first.points)) > 1e-3 and _may_be_one(specimen, first):
            yield specimen, first


def _are_replicates(group: list[Specimen], all_repeat: bool) -> bool:
    """An ID is repeated on purpose if it is so many times over, as a species' name is, or if every ID is."""
    return (all_repeat or len(group) > 2) and all(map(_is_id, group))


def _overruled(groups: list[list[Specimen]]) -> dict[Specimen, Specimen]:
    """Each prediction for an object that a person has labelled, with that label. Other rivals are refused."""
    overruled = {}
    for first, second in _in_one_place(groups) if groups else ():
        if not _may_be_one(first, second):
            continue
        if _is_predicted(second) and not _is_predicted(first):
            overruled[second] = first
        elif _identity(first) == _identity(second):
            raise FewmarkError(
                f"{describe(second)} is listed twice, with slightly different points: see {first.origin}. Remove one. "
                "To keep both as replicates, give them different `object` numbers, or IDs that are more than a number."
            )
    return overruled


def _in_one_place(groups: list[list[Specimen]]) -> Iterator[tuple[Specimen, Specimen]]:
    """The pairs within each group whose points nearly coincide. Sorted along x, only neighbours need comparing."""
    members = [one for group in groups for one in group]
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    shapes = np.ma.masked_invalid([one.points for one in members])
    centres = np.ma.median(shapes, axis=1, keepdims=True)
    radii = np.ma.median(np.ma.sqrt(((shapes - centres) ** 2).sum(axis=2)), axis=1).filled(0)
    across = centres[:, 0, 0].filled(np.nan)
    order, places = np.lexsort([across, owners]), np.arange(len(members))
    for step in range(1, len(members)):
        places = places[places + step < len(members)]
        left, right = order[places], order[places + step]
        is_near = (owners[left] == owners[right]) & (across[right] - across[left] < radii[left] / 2)
        if not is_near.any():
            return
        places, left, right = places[is_near], left[is_near], right[is_near]
        gaps = np.ma.sqrt(((shapes[left] - shapes[right]) ** 2).sum(axis=2)).mean(axis=1).filled(np.inf)
        for pair in np.sort([left, right], axis=0).T[gaps < _SAME_PLACE * radii[left]].tolist():
            yield members[pair[0]], members[pair[1]]


def _is_predicted(specimen: Specimen) -> bool:
    return set(specimen.sources or ()) == {"predicted"}


def _is_id(specimen: Specimen) -> bool:
    return specimen.image is None and specimen.frame != "fraction" and not is_image_name(specimen.name)


def _is_serial(specimen: Specimen) -> bool:
    """Programs number their records afresh in each file, so a mere number identifies nothing."""
    return specimen.image is None and specimen.name.rpartition("/")[2].isdecimal()


def _is_from_elsewhere(specimen: Specimen) -> bool:
    """Whether its path starts at a root or a drive, which differs from one computer to the next."""
    return specimen.name.startswith(("/", "\\", "..")) or specimen.name[1:2] == ":"


def _may_be_one(first: Specimen, second: Specimen) -> bool:
    if first.image and second.image:
        return first.image.samefile(second.image)
    is_loose = _is_serial(first) or (_is_from_elsewhere(first) and _is_from_elsewhere(second))
    return may_be_same_file(first.name, second.name) or (is_loose and np.array_equal(first, second, equal_nan=True))


def _identity(specimen: Specimen) -> tuple[str | None, dict[str, str]]:
    own = specimen.attributes.items()
    return specimen.subject, {title: cell for title, cell in own if cell and not (title == "ID" and cell.isdecimal())}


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
    if shared := {old.name: None for old, new in zip(specimens, apart) if new is not old and _is_id(old)}:
        logging.getLogger(__name__).warning(
            f"These names stand for more than one set of points, kept as objects 1, 2 and so on: {listed(shared)}."
        )
    return apart
