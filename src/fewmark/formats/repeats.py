"""Specimens of one name: the same one listed twice, or several objects in one image."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from fewmark.data.checks import describe
from fewmark.data.matching import is_image_name, listed, may_be_same_file, stem
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.wording import counted

_SAME_PLACE = 0.1
"""Labels that are this close on average, as a share of the shape's radius, mark one object."""


def without_repeats(specimens: list[Specimen]) -> list[Specimen]:
    """Exact copies are left out, and rival labels of one object are refused. Other namesakes become further objects."""
    stems = [stem(one.name) for one in specimens]
    if len(set(stems)) == len(stems):
        return specimens
    counts = Counter(stems)
    namesakes: dict[tuple[str, int], list[Specimen]] = defaultdict(list)
    for short, specimen in zip(stems, specimens):
        if counts[short] > 1:
            namesakes[short, specimen.object].append(specimen)
    all_repeat = min(counts.values()) > 1 and len(counts) > 1
    copies: dict[Specimen, Specimen] = {}
    for group in (group for group in namesakes.values() if len(group) > 1):
        copies |= _copies(group)
        rest = [one for one in group if one not in copies]
        if not _are_replicates(rest, all_repeat):
            _refuse_rivals(rest)
    if copies:
        told = (f"{copy.name} ({copy.origin}, as in {first.origin})" for copy, first in copies.items())
        logging.getLogger(__name__).warning(f"Left out {counted(len(copies), 'repeated specimen')}: {listed(told)}.")
    return _kept_apart([one for one in specimens if one not in copies])


def _copies(group: list[Specimen]) -> dict[Specimen, Specimen]:
    """Each specimen that has the very points of an earlier one, with that one."""
    firsts: dict[bytes, Specimen] = {}
    pairs = ((one, firsts.setdefault(np.round(one.points + 0.0, 6).tobytes(), one)) for one in group)
    return {
        one: first
        for one, first in pairs
        if one is not first
        and np.ptp(np.nan_to_num(one.points)) > 1e-3
        and (_is_serial(one) or _may_be_one(one, first))
    }


def _are_replicates(group: list[Specimen], all_repeat: bool) -> bool:
    """An ID is repeated on purpose if it is so many times over, as a species' name is, or if every ID is."""
    return (all_repeat or len(group) > 2) and all(map(_is_id, group))


def _refuse_rivals(group: list[Specimen]) -> None:
    for first, second in _in_one_place([one for one in group if not _is_serial(one)]):
        if _may_be_one(first, second) and _identity(first) == _identity(second):
            raise FewmarkError(
                f"{describe(second)} is listed twice, with slightly different points: see {first.origin}. Remove one. "
                "To keep both as replicates, give them different `object` numbers, or IDs that are more than a number."
            )


def _in_one_place(group: list[Specimen]) -> Iterator[tuple[Specimen, Specimen]]:
    """Only namesakes with the same folder, or with a path that may be spelt another way, need comparing."""
    folders = Counter(one.name.rpartition("/")[0].casefold() for one in group)
    if len(group) < 2 or (len(folders) == len(group) > 100):  # site1/1.jpg, site2/1.jpg and so on
        return
    shapes = np.ma.masked_invalid([one.points for one in group])
    offsets = shapes - np.ma.median(shapes, axis=1, keepdims=True)
    reach = _SAME_PLACE * np.ma.median(np.ma.sqrt((offsets**2).sum(axis=2)), axis=1).filled(0)
    across = shapes[..., 0].mean(axis=1).filled(np.inf)
    order = np.argsort(across, kind="stable")
    ends = np.searchsorted(across[order], (across + 2 * reach)[order])
    for place, (row, end) in enumerate(zip(order, ends), 1):
        rivals = order[place:end]
        gaps = np.ma.sqrt(((shapes[rivals] - shapes[row]) ** 2).sum(axis=2)).mean(axis=1).filled(np.inf)
        for rival in rivals[gaps < reach[row]]:
            yield group[min(row, rival)], group[max(row, rival)]


def _is_id(specimen: Specimen) -> bool:
    return specimen.image is None and specimen.frame != "fraction" and not is_image_name(specimen.name)


def _is_serial(specimen: Specimen) -> bool:
    """Programs number their records afresh in each file, so a mere number identifies nothing."""
    return specimen.image is None and specimen.name.rpartition("/")[2].isdecimal()


def _may_be_one(first: Specimen, second: Specimen) -> bool:
    if first.image and second.image:
        return first.image.samefile(second.image)
    from_elsewhere = all(PureWindowsPath(one.name).anchor or one.name.startswith("..") for one in (first, second))
    return may_be_same_file(first.name, second.name) or (from_elsewhere and np.array_equal(first, second, True))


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
