"""ShapeWorks particles: one point a line, and a file for each shape or for each of its domains."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.matching import listed, natural_order
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import LabelFile

_BREAK = re.compile(r"[-_/ .]")
_NUMBERED_DOMAIN = re.compile(r"(^|[-_])(d|domain_?)\d($|[-_])")
_UNRELATED = 0.4
"""The Procrustes distance beyond which two sets of points are not the same landmarks."""

Domains = dict[str, dict[str, Specimen]]
"""By domain, then by subject."""


def read(file: LabelFile) -> list[Specimen]:
    points = file.points(file.lines(comments=("#",)), 3)
    if not len(points):
        raise file.no_landmarks("it is empty. Export it again.", 1)
    name = re.sub(r"_(local|world)$", "", file.name)
    return [Specimen(name, points, Scheme.numbered(len(points)), origin=file.at(1))]


def join_domains(specimens: list[Specimen]) -> list[Specimen]:
    """One specimen from the files of each subject, such as s1_femur and s1_pelvis, where there are such."""
    domains = next(filter(_are_domains, _readings(specimens)), None)
    if domains is None:
        return specimens
    order = sorted(domains, key=natural_order)
    joined = []
    for subject, first in {name: one for own in domains.values() for name, one in own.items()}.items():
        if absent := [domain for domain in order if subject not in domains[domain]]:
            raise FewmarkError(f"{describe(first)} has no file for its {absent[0]}. Add it, or leave the subject out.")
        parts = [domains[domain][subject] for domain in order]
        names = tuple(f"{domain}-{name}" for domain, part in zip(order, parts) for name in part.scheme.names)
        points = np.concatenate([part.points for part in parts])
        joined.append(replace(parts[0], name=subject, points=points, scheme=Scheme(names)))
    logging.getLogger(__name__).warning(f"Joined each subject's files as the domains {listed(order)}.")
    return joined


def _readings(specimens: list[Specimen]) -> Iterator[Domains]:
    """Each way to cut every name in two, with the domain as its tail or as its head."""
    breaks = [[match.start() for match in _BREAK.finditer(one.name)] for one in specimens]
    most = min(map(len, breaks))
    for cut, domain_is_tail in ((cut, tail) for tail in (True, False) for cut in range(-1, -most - 1, -1)):
        for place in (cut, cut + most):
            domains: Domains = defaultdict(dict)
            for specimen, own in zip(specimens, breaks):
                head, tail = specimen.name[: own[place]], specimen.name[own[place] + 1 :]
                domain, subject = (tail, head) if domain_is_tail else (head, tail)
                domains[domain][subject] = specimen
            yield domains


def _are_domains(domains: Domains) -> bool:
    """Whether they share most subjects, and are each alike within and unlike each other: not visits or species."""
    subjects = {subject for own in domains.values() for subject in own}
    if len(domains) < 2 or any(2 * len(own) <= len(subjects) for own in domains.values()):
        return False
    if all(map(_NUMBERED_DOMAIN.search, domains)):
        return True
    examples = [[one.points for one in own.values()][:10] for own in domains.values()]
    if len(subjects) < 2 or max(_distance(first, one) for first, *rest in examples for one in rest) > _UNRELATED:
        return False
    return all(_distance(first[0], second[0]) > _UNRELATED for first, second in combinations(examples, 2))


def _distance(first: Array, second: Array) -> float:
    """The full Procrustes distance, which is 1 between unequal numbers of points."""
    if first.shape != second.shape:
        return 1.0
    a, b = (np.nan_to_num(shape - shape.mean(axis=0)) for shape in (first, second))
    values = np.linalg.svd(a.T @ b, compute_uv=False)
    values[-1] *= np.sign(np.linalg.det(a.T @ b))
    return float(np.sqrt(max(0, 1 - values.sum() ** 2 / max(np.sum(a**2) * np.sum(b**2), 1e-300))))
