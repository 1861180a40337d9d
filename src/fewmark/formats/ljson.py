"""menpo's landmark JSON, versions 1 to 3. Its 2-D points are (y, x)."""

from collections import Counter
from itertools import pairwise
from typing import Any

from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import LabelFile, json_points


def read(file: LabelFile) -> list[Specimen]:
    rows, links = _points_and_links(file.json)
    if not rows:
        raise file.no_landmarks("it has no points. Export it again.")
    dimensions = 3 if any(row and len(row) == 3 for row in rows) else 2
    points = json_points([row or [None] * dimensions for row in rows], dimensions)
    scheme = Scheme(Scheme.numbered(len(points)).names, _curves(links, len(points)))
    return [Specimen(file.name, points[:, ::-1].copy() if dimensions == 2 else points, scheme, origin=file.at())]


def _points_and_links(content: dict[str, Any]) -> tuple[list[Any], list[list[int]]]:
    groups = content.get("groups")
    if isinstance(groups, list):
        rows: list[Any] = []
        links = []
        for group in groups:
            links += [[len(rows) + end for end in link] for link in group.get("connectivity") or []]
            rows += [landmark["point"] for landmark in group["landmarks"]]
        return rows, links
    if groups:  # rival markings of one object: the fullest is taken
        content = max(groups.values(), key=lambda group: len(group["landmarks"]["points"]))
    return content["landmarks"]["points"], content["landmarks"].get("connectivity") or []


def _curves(links: list[list[int]], count: int) -> tuple[Curve, ...]:
    """Runs of consecutive points that are linked in a row or a ring. Links that branch make no curves."""
    pairs = {(min(link), max(link)) for link in links}
    if max(Counter(end for pair in pairs for end in pair).values(), default=0) > 2:
        return ()
    starts = [0, *(index for index in range(1, count) if (index - 1, index) not in pairs), count]
    runs = [(start, end) for start, end in pairwise(starts) if end - start > 1]
    return tuple(Curve(tuple(range(start, end)), end - start > 2 and (start, end - 1) in pairs) for start, end in runs)
